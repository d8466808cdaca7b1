# Written by `make chart`. Do not edit.
cpu: '1000000'
memory: 10Pi
ephemeral-storage: 100Pi

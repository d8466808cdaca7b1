"""What each kind of job needs and does, as pure functions from what is observed to actions.

`kind.py` is the protocol. `gang/` is all that the kinds share: the grant, and the pods that fill it.
`kueue/` reads queues and mirrors grants in Kueue's terms. The other folders are families of kinds, and
`kinds.py` lists them. `decide.py` tells one job's whole story.
"""

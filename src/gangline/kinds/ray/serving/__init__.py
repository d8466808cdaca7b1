"""RayService: Ray Serve on a cluster that can be replaced while it serves.

A service has an *active* cluster, and during an upgrade a *pending* one. Each queues by itself.
All that it must remember is stored before it is acted on:

    its status               which cluster is which, and an incremental upgrade's shares      `upgrades`
    a cluster's annotations  the spec that it was made from, and when it was retired          `clusters`
                             the Serve config that it runs, and the one that it is being sent `serve`

`health` reads Serve's replies, and `sizes` says how large each cluster must be. `traffic` keeps the Services
or the Gateway pointed where the status says, and `status` tells of it all.
"""

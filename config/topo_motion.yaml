# The node's parameters, at their defaults. Copy this file, and pass it as params_file.
/**/topo_motion:
  ros__parameters:
    # Files
    model_path: ""             # loaded if it exists; ~/save writes here, and samples are kept beside it
    recording: ""              # a bag or log to learn at start, unless the model file exists
    topic: ""                  # which topic of that bag, if it has several
    columns: ""                # which columns of that table, as in "time=Utc,lat=Lat,lon=Lon"
    fields: ""                 # which fields of that topic, as in "lat=pos.north,lon=pos.east"
    rate: ""                   # rows a second, for a table with no time
    ignore_status: ""          # true keeps fixes that the receiver marks as bad, live ones too
    frame: ""                  # the frame that metric logs are in, whatever they call it

    # The frame
    frame_id: ""               # empty takes that of the data, or else "map"
    projection: ""             # enu, utm, mgrs or any CRS, such as "EPSG:3006"
    datum: ""                  # the origin, as in [59.35, 18.07]; write each with a decimal point

    # Learning. Empty takes the loaded model's setting, or else the default.
    bandwidth: ""              # auto, top, min, mid, max, or metres
    betti: ""                  # components and loops, as in [1, 1] or "1,>=1"; empty infers them
    coverage: ""               # the share of new passes that the support is to cover, as in 0.98
    min_passes: ""             # a place that was passed less often is left out
    forget_after: ""           # days before the newest driving after which older driving is dropped
    kernel: ""                 # truncated_gaussian, uniform, conic or epanechnikov
    dimensions: ""             # 2 or 3
    forbidden: ""              # a GeoJSON file or Nav2 map, or a list, that the support must not touch
    velocity_scale: ""         # seconds; weighs velocity against position in the density
    paper: ""                  # true follows the paper's procedure literally

    # Live samples
    source: auto               # fix, odom, pose, amcl_pose, tf or none; auto prefers tf
    fleet_topics: ""           # a topic for each of several robots, as in [/a/pose, /b/pose]
    robot_frame: ""            # in /tf; empty takes base_link or base_footprint
    auto_learn: auto           # true or false; auto keeps a given model as it is until ~/learn
    learn_period: 10.0         # seconds between attempts, while the vehicle drives
    sensor_timeout: 3.0        # seconds without a sample before the sensor counts as silent

    # What is published
    resolution: 0.0            # metres a grid cell; 0 derives it from the model
    path_step: 0.1             # the most seconds between poses of ~/plan and ~/prediction
    prediction_horizon: 5.0    # seconds

    # Nav2's costmap filters
    robot_radius: 0.0          # metres of room for the robot's body, in the grids
    keepout_mask: false
    keepout_margin: 0.0        # metres by which the mask reaches into the support
    speed_mask: false
    speed_mask_top: 0.0        # the robot's top speed in m/s; 0 takes the model's

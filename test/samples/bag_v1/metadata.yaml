rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  starting_time: {nanoseconds_since_epoch: 1100000000}
  duration: {nanoseconds: 200000000}
  message_count: 39
  topics_with_message_count:
  - topic_metadata: {name: /run/settings, type: std_msgs/msg/String, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 1, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 1
  - topic_metadata: {name: /tf_static, type: tf2_msgs/msg/TFMessage, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 1, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 1
  - topic_metadata: {name: /camera/pose, type: geometry_msgs/msg/PoseStamped, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 1, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 1
  - topic_metadata: {name: /arm/joint_states, type: sensor_msgs/msg/JointState, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 3
  - topic_metadata: {name: /arm/tcp_pose, type: geometry_msgs/msg/PoseStamped, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 3
  - topic_metadata: {name: /arm/wrench, type: geometry_msgs/msg/WrenchStamped, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 3
  - topic_metadata: {name: /twin/true_pose, type: geometry_msgs/msg/PoseStamped, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 3
  - topic_metadata: {name: /camera/status, type: 
        diagnostic_msgs/msg/DiagnosticArray, serialization_format: cdr, 
        offered_qos_profiles: '- {history: 1, depth: 10, reliability: 1, durability:
        2, deadline: {sec: 9223372036, nsec: 854775807}, lifespan: {sec: 9223372036,
        nsec: 854775807}, liveliness: 1, liveliness_lease_duration: {sec: 9223372036,
        nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 4
  - topic_metadata: {name: /policy/status, type: 
        diagnostic_msgs/msg/DiagnosticArray, serialization_format: cdr, 
        offered_qos_profiles: '- {history: 1, depth: 10, reliability: 1, durability:
        2, deadline: {sec: 9223372036, nsec: 854775807}, lifespan: {sec: 9223372036,
        nsec: 854775807}, liveliness: 1, liveliness_lease_duration: {sec: 9223372036,
        nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 2
  - topic_metadata: {name: /controller/status, type: 
        diagnostic_msgs/msg/DiagnosticArray, serialization_format: cdr, 
        offered_qos_profiles: '- {history: 1, depth: 10, reliability: 1, durability:
        2, deadline: {sec: 9223372036, nsec: 854775807}, lifespan: {sec: 9223372036,
        nsec: 854775807}, liveliness: 1, liveliness_lease_duration: {sec: 9223372036,
        nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 3
  - topic_metadata: {name: /diagnostics, type: 
        diagnostic_msgs/msg/DiagnosticArray, serialization_format: cdr, 
        offered_qos_profiles: '- {history: 1, depth: 10, reliability: 1, durability:
        2, deadline: {sec: 9223372036, nsec: 854775807}, lifespan: {sec: 9223372036,
        nsec: 854775807}, liveliness: 1, liveliness_lease_duration: {sec: 9223372036,
        nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 7
  - topic_metadata: {name: /depth/image_raw, type: sensor_msgs/msg/Image, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 2
  - topic_metadata: {name: /depth/camera_info, type: sensor_msgs/msg/CameraInfo, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 2
  - topic_metadata: {name: /camera/updates, type: std_msgs/msg/String, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 2
  - topic_metadata: {name: /object/pose, type: geometry_msgs/msg/PoseStamped, 
        serialization_format: cdr, offered_qos_profiles: '- {history: 1, depth: 10,
        reliability: 1, durability: 2, deadline: {sec: 9223372036, nsec: 854775807},
        lifespan: {sec: 9223372036, nsec: 854775807}, liveliness: 1, liveliness_lease_duration:
        {sec: 9223372036, nsec: 854775807}, avoid_ros_namespace_conventions: false}'}
    message_count: 2
  compression_format: ''
  compression_mode: ''
  relative_file_paths: [bag_0.mcap]
  files:
  - path: bag_0.mcap
    starting_time: {nanoseconds_since_epoch: 1100000000}
    duration: {nanoseconds: 200000000}
    message_count: 39

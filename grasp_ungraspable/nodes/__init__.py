"""The ROS 2 graph: thin rclpy wrappers around the other packages."""

from franka_interface_msgs.msg import SensorData, SensorDataGroup


def sensor_proto2ros_msg(message, kind):
    data = message.SerializeToString()
    return SensorData(type=kind, size=len(data), sensor_data=data)


def make_sensor_group_msg(**slots):
    fields = {}
    for key, data in slots.items():
        field = key.replace("_sensor_msg", "_sensor_data")
        fields |= {field: data, f"has_{field}": True}
    return SensorDataGroup(**fields)

"""The protobuf messages, with their fields in order. A star marks a list; the rest are required."""

from google.protobuf import descriptor_pb2, message_factory

_FIELDS = {
    "PosePositionSensorMessage": "id timestamp *position *quaternion",
    "JointPositionSensorMessage": "id timestamp *joints",
    "ShouldTerminateSensorMessage": "timestamp should_terminate",
    "PoseTrajectoryGeneratorMessage": "run_time *position *quaternion *pose",
    "JointTrajectoryGeneratorMessage": "run_time *joints",
    "CartesianImpedanceFeedbackControllerMessage": "*translational_stiffnesses "
    "*rotational_stiffnesses",
    "JointImpedanceFeedbackControllerMessage": "*k_gains *d_gains",
    "TimeTerminationHandlerMessage": "buffer_time",
}
_Field = descriptor_pb2.FieldDescriptorProto
_TYPES = {"id": _Field.TYPE_INT32, "should_terminate": _Field.TYPE_BOOL}

_file = descriptor_pb2.FileDescriptorProto(name="standin.proto")
for _message, _names in _FIELDS.items():
    _fields = _file.message_type.add(name=_message).field
    for _number, _name in enumerate(_names.split(), start=1):
        _fields.add(
            name=_name.lstrip("*"),
            number=_number,
            type=_TYPES.get(_name, _Field.TYPE_DOUBLE),
            label=_Field.LABEL_REPEATED if "*" in _name else _Field.LABEL_REQUIRED,
        )
globals().update(message_factory.GetMessages([_file]))

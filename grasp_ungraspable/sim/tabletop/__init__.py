"""RMA²'s tasks: a Panda on a table, with stiff joint servos and a depth camera on its wrist."""

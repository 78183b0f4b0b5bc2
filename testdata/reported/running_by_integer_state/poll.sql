SELECT compilation.id AS compilation_id, compilation.component_id AS compilation_component_id, compilation.remote_task AS compilation_remote_task FROM compilation WHERE compilation.state = 2

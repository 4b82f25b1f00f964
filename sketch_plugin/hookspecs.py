import pluggy

hookimpl = pluggy.HookimplMarker("sketch_plugin")

mpiwatch_module(model nlohmann_json::nlohmann_json)

mpiwatch_module(cli mpiwatch_node CLI11::CLI11)

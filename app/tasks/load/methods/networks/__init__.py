"""Features, training sets and neural networks shared by `pso_elm` and `spiking_network`.

docs/methods.md lists the choices that the two papers leave open.
"""

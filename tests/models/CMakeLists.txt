# Some of the tests read Fashion-MNIST.
plait_add_tests(models plait_frontends_unhidden)

plait_add_part(ops hwy::hwy DNNL::dnnl OpenMP::OpenMP_CXX)

# A chain of ops must round as they do one by one.
set_property(SOURCE elementwise/compounds.cc APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

plait_add_part(ops hwy::hwy DNNL::dnnl OpenMP::OpenMP_CXX)

find_package(Boost REQUIRED CONFIG COMPONENTS program_options)

plait_glob_sources(sources)
list(FILTER sources EXCLUDE REGEX "^(onnx_peers/|hide_avx512)")
add_executable(plait-bench ${sources})
# For quoted includes only, or the script named compare would hide the standard header.
target_compile_options(plait-bench PRIVATE -iquote${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plait-bench PRIVATE plait::plait plait_settings Boost::program_options hwy::hwy)
add_test(NAME bench COMMAND plait-bench --seconds 0 "sgd model=C:3@5x5/P:4x4/F batch=7 steps=2" "fullbatch model=F:9/F n=50"
  "autoencoder visible=20 hidden=7 n=50" "coding visible=16 side=4 n=30" "ica visible=9 features=4 n=30"
  "features filters=3 kernel=3 channels=2 side=8 pool=2 n=3" "predict model=F n=1 steps=2" "compile nodes=50"
  "sizes model=F n=3 repeats=2 gradient=1" "recurrent length=3 width=4 n=2 unrolled=1" "embedding rows=9000 width=4 lookups=2 batch=5 steps=2"
  "resnet side=8 widths=2/3 blocks=1 batch=2" "mobilenet side=8 stem=2 widths=3/3 batch=2" "unet side=4 widths=2/3 batch=2"
  "signal length=8 widths=2/3 batch=2 predict=1" "gpt length=3 width=8 layers=1 batch=2" "vit side=8 width=8 layers=1 batch=2"
  "lstm length=3 width=4 batch=2" "gru length=3 width=4 batch=2" "tabular widths=5 batch=3" "pinn layers=2 n=9")

add_executable(plait-onnx-run onnx_peers/run.cc)
target_link_libraries(plait-onnx-run PRIVATE plait::plait plait_settings)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(hide_avx512 MODULE hide_avx512.cc)
  target_link_libraries(hide_avx512 PRIVATE plait_settings)
endif()

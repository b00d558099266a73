# Everything that plait needs, from conda-forge: for systems other than Debian 12, or without root. See docs/install.md.
name: plait
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - pkg-config
  - tbb-devel
  - libhwy
  - onednn=*=omp*
  - eigen
  - fmt
  - libprotobuf
  - libonnx
  - libboost-devel
  - nlohmann_json
  - zlib
  - libdeflate
  - libzip
  - libmatio
  - hdf5
  - fast_float
  - libiconv
  - libutf8proc
  - libpng
  - graphicsmagick
  - openmpi=4
  - libjpeg-turbo
  - libwebp-base
  - gtest
  - gmock

# Finds what the Python package needs. This comes before the other libraries, since it decides where those are sought.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# PyTorch brings some of plait's libraries into a conda environment, in versions that do not go with the system's
# others. So such an environment is searched only if the compiler is its own.
string(REPLACE ":" ";" folders "$ENV{PATH}")
list(TRANSFORM folders REPLACE "/bin/?$" "")
foreach(prefix IN LISTS folders ITEMS $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX prefix ${CMAKE_CXX_COMPILER} NORMALIZE has_compiler)
  if(EXISTS ${prefix}/conda-meta AND NOT has_compiler)
    list(APPEND CMAKE_IGNORE_PREFIX_PATH ${prefix})
    list(APPEND CMAKE_IGNORE_PATH ${prefix}/bin)
  endif()
endforeach()

# A process has one library of each name. With an RPATH in place of a RUNPATH, the loader also searches the
# interpreter's folders. So plait takes conda's newer libstdc++ or TBB, which packages that are imported later need.
add_link_options(LINKER:--disable-new-dtags)

# How all of plait's own code is compiled. None of it reaches a user's targets.
add_library(plait_settings INTERFACE)
target_compile_features(plait_settings INTERFACE cxx_std_20)
target_include_directories(plait_settings INTERFACE ${PLAIT_INCLUDE_DIR})
# Options structs are made to be filled in part, as in `Lbfgs{.iterations = 400}`.
target_compile_options(plait_settings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${PLAIT_WERROR}>:-Werror>
  # GCC 12 sees overlaps in std::string's operator+ that cannot happen (its bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -fno-semantic-interposition>
  # Later versions take `value.input(0).shape()` for a part of the temporary handle, though it lives in the graph.
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,13>>:-Wno-dangling-reference>
  # GCC takes the .cc files that a unity file includes for headers.
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wno-subobject-linkage>)
# Kernels are built for AVX-512, AVX2 and the baseline. They size their register tiles at compile time, which rules out
# the instruction sets whose vector length is not known then.
# To compile quickly, the checked build has a scalar baseline and no AVX2, so its tests that are restricted to AVX2 run
# the baseline.
target_compile_definitions(plait_settings INTERFACE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|$<$<NOT:$<CONFIG:Checked>>:HWY_AVX2|>HWY_NEON|HWY_STATIC_BASELINES))"
  "HWY_STATIC_BASELINES=(HWY_EMU128|HWY_SCALAR)" $<$<CONFIG:Checked>:HWY_BROKEN_EMU128=1>)

# The .cc files of the current folder and its sub-folders, but for those that have a CMakeLists.txt of their own.
function(plait_glob_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  file(GLOB_RECURSE lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CMakeLists.txt)
  list(REMOVE_ITEM lists CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX ^${folder}/)
  endforeach()
  foreach(source IN LISTS sources)
    # A Highway file includes itself once for each instruction set, so it cannot share a unity file.
    file(STRINGS ${CMAKE_CURRENT_SOURCE_DIR}/${source} includes_itself REGEX "foreach_target.h" LIMIT_COUNT 1)
    if(includes_itself)
      # The checked build optimizes only these, where the tests spend their time.
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
        COMPILE_OPTIONS $<$<CONFIG:Checked>:-O1>)
    endif()
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Adds libplait-NAME. It is shared, because ops and recipes register themselves, and a static library would drop those
# that nothing names. Exports.cmake says what CLIENTS are. The tests of internals link a twin of the library, which is
# made of the same objects and hides no symbol.
function(plait_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" CLIENTS)
  add_library(plait_${name} SHARED)
  add_library(plait_${name}_unhidden SHARED EXCLUDE_FROM_ALL)
  foreach(target IN ITEMS plait_${name} plait_${name}_unhidden)
    string(REPLACE _ - file_name ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${name} LINKER_LANGUAGE CXX)
    target_compile_features(${target} PUBLIC cxx_std_20)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PLAIT_INCLUDE_DIR}>)
    # Calls within the library then skip the dynamic linker's table, whose cost shows in short training steps.
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  endforeach()

  set(exports ${PROJECT_BINARY_DIR}/${name}.exports)
  list(TRANSFORM arg_CLIENTS APPEND /*.cc OUTPUT_VARIABLE client_sources)
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS cmake/* graph/*.h ops/*.h optim/*.h models/*.h frontends/*.h ${client_sources})
  add_custom_command(OUTPUT ${exports} DEPENDS plait.h ${inputs} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DCLIENTS=${arg_CLIENTS}" -DOUTPUT=${exports} -P ${PROJECT_SOURCE_DIR}/cmake/Exports.cmake)
  target_sources(plait_${name} PRIVATE ${exports})
  target_link_options(plait_${name} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(plait_${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# Makes the current folder a part of its library. The other arguments are the libraries that it uses.
function(plait_add_part name)
  plait_glob_sources(sources)
  add_library(plait_${name} OBJECT ${sources})
  set_target_properties(plait_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(plait_${name} PRIVATE plait_settings ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(library plait_core)
  if(folder MATCHES "^frontends")
    set(library plait_frontends)
  endif()
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:plait_${name}>)
  target_link_libraries(${library}_unhidden PRIVATE plait_${name})
endfunction()

# Makes the current folder a GoogleTest program. The other arguments are the libraries that it uses. Unless
# plait::plait is among them, it gets a build of plait that hides no symbol.
function(plait_add_tests name)
  plait_glob_sources(sources)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^tests/(graph|ops|optim)")
    target_link_libraries(${name}_tests PRIVATE plait_engine)
  elseif(NOT plait::plait IN_LIST ARGN)
    target_link_libraries(${name}_tests PRIVATE plait_frontends_unhidden)
  endif()
  target_link_libraries(${name}_tests PRIVATE plait_settings GTest::gmock GTest::gtest_main ${ARGN})
  # Tests spend their time in the library, so optimizing them would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

# Adds each subfolder that has a CMakeLists.txt.
function(plait_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

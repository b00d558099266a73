# Writes the linker's version script for one of the two libraries. It exports what the public headers declare, and what
# is declared in the headers that CLIENTS include: the folders of plait's own code that link the library. All other
# symbols are hidden, so that they cannot clash with those of the user's program.
# usage: cmake -DCLIENTS=FOLDER;... -DOUTPUT=FILE -P Exports.cmake
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/Headers.cmake)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

# In a mangled symbol, each name follows its length: plait::init is 5plait4init.
function(mangle result qualified_name)
  string(REPLACE "::" ";" names ${qualified_name})
  set(mangled)
  foreach(name IN LISTS names)
    string(LENGTH ${name} length)
    string(APPEND mangled ${length}${name})
  endforeach()
  set(${result} ${mangled} PARENT_SCOPE)
endfunction()

# Appends the symbols that a header declares to `patterns`. Declarations at namespace scope are found by their starting
# in the first column, which clang-format ensures.
function(add_patterns header)
  file(READ ${root}/${header} text)
  string(REGEX REPLACE "[][;]" "," text "${text}") # These characters would upset CMake's lists.
  # clang-format puts no comment after a namespace of one line.
  string(REGEX REPLACE "(\nnamespace [^\n]*\n[^\n]*\n})\n" "\\1  // namespace\n" text "${text}")
  string(REGEX MATCHALL "\n([A-Za-z,]|  friend |}  // namespace)[^\n]*" lines "${text}")
  set(scope)
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^\n(template <[^>]*> )?" "" line "${line}")
    if(line MATCHES "^(inline )?namespace ([A-Za-z_:]+) {")
      list(APPEND scope ${CMAKE_MATCH_2})
      list(JOIN scope :: prefix)
      mangle(name ${prefix})
      list(APPEND patterns "_ZN${name}[a-z]*") # The operators.
    elseif(line MATCHES "^}")
      list(POP_BACK scope)
      list(JOIN scope :: prefix)
    elseif(scope AND line MATCHES "^(class|struct) (,,[a-z]+,, )?([A-Za-z0-9_]+).*{")
      # One to three letters say whether a symbol is a method, a const method, a virtual table and so on.
      mangle(name ${prefix}::${CMAKE_MATCH_3})
      list(APPEND patterns "_Z?${name}*" "_Z??${name}*" "_Z???${name}*")
    elseif(scope AND NOT line MATCHES "^(class|struct|  friend class|  friend struct) ")
      set(ending "\\(")
      if(line MATCHES "^(extern|inline) ")
        set(ending "[({,]| =") # It may be a variable.
      endif()
      string(REGEX MATCHALL "[A-Za-z0-9_]+(${ending})" names "${line}")
      list(TRANSFORM names REPLACE "[({, =]" "")
      foreach(name IN LISTS names)
        mangle(name ${prefix}::${name})
        list(APPEND patterns "_ZN${name}*")
        if(line MATCHES "^inline")
          list(APPEND patterns "_Z??${name}*" "_ZGVZN${name}*") # Its static variables must exist only once.
        endif()
      endforeach()
    endif()
  endforeach()
  set(patterns ${patterns} PARENT_SCOPE)
endfunction()

list(TRANSFORM CLIENTS REPLACE "(.+)" "${root}/\\1/*.cc")
file(GLOB_RECURSE client_sources RELATIVE ${root} ${CLIENTS})
plait_reached_headers(used ${client_sources})
plait_public_headers(headers)
list(APPEND headers ${used})
list(REMOVE_DUPLICATES headers)
set(patterns)
foreach(header IN LISTS headers)
  add_patterns(${header})
endforeach()
list(REMOVE_DUPLICATES patterns)
list(JOIN patterns ";\n    " exported)
# This leaves the file untouched if nothing has changed, which spares a link.
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "{\n  global:\n    @exported@;\n  local: *;\n};\n" @ONLY)

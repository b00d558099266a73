#pragma once

#include <optional>
#include <string>

#include "plait/graph/model.h"

namespace plait::onnx_files {

/// The ONNX element types that plait reads, with the numbers that ONNX gives them.
enum class ElementType : int {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
};

struct ElementTraits {
  ElementType type;
  std::string_view name;
  /// A graph holds booleans as the reals 0 and 1, and all integers as int64.
  Kind kind;
  int64_t bytes;
  /// The integers of this type that int64 can hold.
  int64_t min = 0;
  int64_t max = 0;
};

const ElementTraits& traits_of(ElementType type);
/// Returns nothing for a number that stands for a type that plait does not read.
std::optional<ElementType> find_element_type(int64_t number);
/// The type in which a tensor of this `dtype` is written.
ElementType element_type_for(DType dtype);

// A graph knows only reals and integers, so a model's metadata remembers the exact type of each input and output.

inline constexpr std::string_view kElementTypeKey = "element_type.";

/// Records `type` unless it is the one that the value has anyway.
void record_element_type(const Model& model, const std::string& name, ElementType type);
ElementType recorded_element_type(const Model& model, const std::string& name);

}  // namespace plait::onnx_files

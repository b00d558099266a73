#include "plait/frontends/onnx/common/element_type.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace plait::onnx_files {
namespace {

constexpr auto kElementTraits = std::to_array<ElementTraits>({
    {ElementType::float16, "float16", Kind::real, 2},
    {ElementType::float32, "float32", Kind::real, 4},
    {ElementType::float64, "float64", Kind::real, 8},
    {ElementType::boolean, "bool", Kind::real, 1},
    {ElementType::int8, "int8", Kind::integer, 1, INT8_MIN, INT8_MAX},
    {ElementType::int16, "int16", Kind::integer, 2, INT16_MIN, INT16_MAX},
    {ElementType::int32, "int32", Kind::integer, 4, INT32_MIN, INT32_MAX},
    {ElementType::int64, "int64", Kind::integer, 8, INT64_MIN, INT64_MAX},
    {ElementType::uint8, "uint8", Kind::integer, 1, 0, UINT8_MAX},
    {ElementType::uint16, "uint16", Kind::integer, 2, 0, UINT16_MAX},
    {ElementType::uint32, "uint32", Kind::integer, 4, 0, UINT32_MAX},
    {ElementType::uint64, "uint64", Kind::integer, 8, 0, INT64_MAX},
});

ElementType own_element_type(const Model& model, const std::string& name) {
  return element_type_for(model.graph()[name].type().dtype(model.precision()));
}

}  // namespace

const ElementTraits& traits_of(ElementType type) {
  return *std::ranges::find(kElementTraits, type, &ElementTraits::type);
}

std::optional<ElementType> find_element_type(int64_t number) {
  for (const ElementTraits& traits : kElementTraits) {
    if (static_cast<int64_t>(traits.type) == number) return traits.type;
  }
  return std::nullopt;
}

ElementType element_type_for(DType dtype) {
  if (!is_real(dtype)) return ElementType::int64;
  return dtype == DType::float64 ? ElementType::float64 : ElementType::float32;
}

void record_element_type(const Model& model, const std::string& name, ElementType type) {
  if (type != own_element_type(model, name))
    model.metadata()[text(kElementTypeKey, name)] = {text(traits_of(type).name)};
}

ElementType recorded_element_type(const Model& model, const std::string& name) {
  const ElementType own = own_element_type(model, name);
  const auto entry = model.metadata().find(text(kElementTypeKey, name));
  if (entry == model.metadata().end()) return own;
  for (const ElementTraits& traits : kElementTraits) {
    if (entry->second == std::vector{text(traits.name)} && traits.kind == traits_of(own).kind) return traits.type;
  }
  fail("the metadata entry '", entry->first, "' names no type that '", name, "' can have");
}

}  // namespace plait::onnx_files

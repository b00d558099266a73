#include "plait/frontends/onnx/common/messages.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "plait/graph/io/input_file.h"

namespace plait::onnx_files {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

constexpr std::string_view kMetadataPrefix = "plait.";

float from_float16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 1024 + fraction), exponent - 25);
  if (exponent == 31) size = fraction == 0 ? std::numeric_limits<float>::infinity() : std::nanf("");
  return bits >> 15 != 0 ? -size : size;
}

template <class From, class To>
To plain_cast(From element) {
  return static_cast<To>(element);
}

/// The elements of a tensor that ONNX stores as `From`: in `raw` if there are any, and else in the field `List`.
template <class From, class To, auto List, To (*Convert)(From) = plain_cast<From, To>>
Tensor read_elements(const TensorProto& message, const Dims& dims, std::string_view raw) {
  const auto& listed = (message.*List)();
  const int64_t count = element_count(dims);
  if (raw.empty() ? listed.size() != count : raw.size() != count * sizeof(From)) {
    fail("it does not hold the ", count, " elements of its shape ", to_string(dims));
  }
  Tensor tensor = Tensor::uninitialized(dims, dtype_of<To>);
  To* const elements = tensor.data<To>();
  for (int64_t i = 0; i < count; ++i) {
    From element = raw.empty() ? static_cast<From>(listed[static_cast<int>(i)]) : From{};
    if (!raw.empty()) std::memcpy(&element, raw.data() + i * sizeof element, sizeof element);
    elements[i] = Convert(element);
  }
  return tensor;
}

template <class T>
using ListField = const google::protobuf::RepeatedField<T>& (TensorProto::*)() const;
constexpr ListField<float> kFloats = &TensorProto::float_data;
constexpr ListField<double> kDoubles = &TensorProto::double_data;
constexpr ListField<int32_t> kInt32s = &TensorProto::int32_data;
constexpr ListField<int64_t> kInt64s = &TensorProto::int64_data;
constexpr ListField<uint64_t> kUint64s = &TensorProto::uint64_data;

struct ElementType {
  Kind kind;
  int64_t bytes;
  Tensor (*read)(const TensorProto& message, const Dims& dims, std::string_view raw);
};

const std::map<int64_t, ElementType>& element_types() {
  static const std::map<int64_t, ElementType> types{
      {TensorProto::FLOAT, {Kind::real, 4, read_elements<float, float, kFloats>}},
      {TensorProto::DOUBLE, {Kind::real, 8, read_elements<double, double, kDoubles>}},
      {TensorProto::FLOAT16, {Kind::real, 2, read_elements<uint16_t, float, kInt32s, from_float16>}},
      {TensorProto::BOOL, {Kind::real, 1, read_elements<uint8_t, float, kInt32s>}},
      {TensorProto::INT8, {Kind::integer, 1, read_elements<int8_t, int64_t, kInt32s>}},
      {TensorProto::INT16, {Kind::integer, 2, read_elements<int16_t, int64_t, kInt32s>}},
      {TensorProto::INT32, {Kind::integer, 4, read_elements<int32_t, int64_t, kInt32s>}},
      {TensorProto::INT64, {Kind::integer, 8, read_elements<int64_t, int64_t, kInt64s>}},
      {TensorProto::UINT8, {Kind::integer, 1, read_elements<uint8_t, int64_t, kInt32s>}},
      {TensorProto::UINT16, {Kind::integer, 2, read_elements<uint16_t, int64_t, kInt32s>}},
      {TensorProto::UINT32, {Kind::integer, 4, read_elements<uint32_t, int64_t, kUint64s>}},
      {TensorProto::UINT64, {Kind::integer, 8, read_elements<uint64_t, int64_t, kUint64s>}},
  };
  return types;
}

int64_t parse_byte_count(const std::string& digits) {
  int64_t count = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, count).ptr != end || count < 0) fail("'", digits, "' is not a byte count");
  return count;
}

/// Visits an Attribute.
struct AttributeWriter {
  AttributeProto& message;

  void operator()(int64_t integer) const {
    message.set_type(AttributeProto::INT);
    message.set_i(integer);
  }
  void operator()(double real) const {
    message.set_type(AttributeProto::FLOAT);
    message.set_f(static_cast<float>(real));
  }
  void operator()(const std::string& words) const {
    message.set_type(AttributeProto::STRING);
    message.set_s(words);
  }
  void operator()(const Dims& integers) const {
    message.set_type(AttributeProto::INTS);
    message.mutable_ints()->Add(integers.begin(), integers.end());
  }
  void operator()(const Shape& shape) const { (*this)(shape.at(1)); }
  void operator()(const Tensor& tensor) const {
    message.set_type(AttributeProto::TENSOR);
    write_tensor(tensor, *message.mutable_t());
  }
};

}  // namespace

std::optional<Kind> kind_of(int64_t element_type) {
  const auto found = element_types().find(element_type);
  return found == element_types().end() ? std::nullopt : std::optional(found->second.kind);
}

std::string element_type_name(int element_type) {
  return TensorProto::DataType_IsValid(element_type) ? text(TensorProto::DataType_Name(element_type))
                                                     : text(element_type);
}

TensorReader::TensorReader(const std::filesystem::path& model_path)
    : folder_(canonical(absolute(model_path).parent_path())) {}

Tensor TensorReader::read(const TensorProto& message) {
  try {
    if (!kind_of(message.data_type())) fail("the type ", element_type_name(message.data_type()), " is not supported");
    if (message.dims_size() > kMaxAxes) fail("it has ", message.dims_size(), " axes; the limit is ", kMaxAxes);
    const ElementType& type = element_types().at(message.data_type());
    const Dims dims(message.dims().begin(), message.dims().end());
    if (message.data_location() != TensorProto::EXTERNAL) return type.read(message, dims, message.raw_data());
    return type.read(message, dims, read_side_file(message, element_count(dims) * type.bytes));
  } catch (const Error& error) {
    fail("the tensor '", message.name(), "': ", error.what());
  }
}

std::string TensorReader::read_side_file(const TensorProto& message, int64_t bytes) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", text(bytes)}};
  for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
  const std::filesystem::path location = entries["location"];
  return naming_file(location, [&] {
    // The name is judged before the file system is asked about it, and again once links are resolved.
    const std::filesystem::path name = location.lexically_normal();
    std::error_code error;
    const bool plain_name = name == name.filename() && name.string().find('\0') == std::string::npos;
    const std::filesystem::path path = plain_name ? weakly_canonical(folder_ / name, error) : "";
    if (path.parent_path() != folder_ || path.empty()) fail("a side file must lie beside its model");
    if (parse_byte_count(entries["length"]) != bytes) fail("its length must be ", bytes, ", not ", entries["length"]);
    InputFile file(path);
    std::string raw = file.read(parse_byte_count(entries["offset"]), bytes);
    if ((bytes_read_[path] += bytes) > file.size()) fail("the tensors in it overlap");
    return raw;
  });
}

Attributes TensorReader::read_attributes(const ::onnx::NodeProto& node) {
  Attributes attributes;
  for (const AttributeProto& message : node.attribute()) {
    // One of a type that no supported op has stays a Shape, which none accepts.
    Attribute& attribute = attributes[message.name()] = Shape();
    const auto& floats = message.floats();
    if (message.type() == AttributeProto::INT) attribute = message.i();
    if (message.type() == AttributeProto::FLOAT) attribute = message.f();
    if (message.type() == AttributeProto::STRING) attribute = message.s();
    if (message.type() == AttributeProto::INTS) attribute = Dims(message.ints().begin(), message.ints().end());
    if (message.type() == AttributeProto::FLOATS) attribute = Tensor::of<float>({-1}, {floats.begin(), floats.end()});
    if (message.type() == AttributeProto::TENSOR) attribute = read(message.t());
  }
  return attributes;
}

void write_tensor(const Tensor& tensor, TensorProto& message) {
  const bool real = is_real(tensor.dtype());
  const Tensor stored = tensor.to(real ? DType::float32 : DType::int64);
  message.set_data_type(real ? TensorProto::FLOAT : TensorProto::INT64);
  message.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
  message.set_raw_data(stored.bytes(), stored.byte_size());
}

void write_attributes(const Attributes& attributes, ::onnx::NodeProto& node) {
  for (const auto& [name, attribute] : attributes) {
    AttributeProto& message = *node.add_attribute();
    message.set_name(name);
    std::visit(AttributeWriter{message}, attribute);
  }
}

Metadata read_metadata(const ::onnx::ModelProto& model) {
  Metadata metadata;
  for (const auto& property : model.metadata_props()) {
    if (!property.key().starts_with(kMetadataPrefix)) continue;
    const auto list = nlohmann::json::parse(property.value(), nullptr, false);
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&nlohmann::json::is_string))) {
      fail("the property '", property.key(), "' is not a JSON list of strings");
    }
    list.get_to(metadata[property.key().substr(kMetadataPrefix.size())]);
  }
  return metadata;
}

void write_metadata(const Metadata& metadata, ::onnx::ModelProto& model) {
  for (const auto& [key, values] : metadata) {
    auto& property = *model.add_metadata_props();
    property.set_key(text(kMetadataPrefix, key));
    property.set_value(nlohmann::json(values).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
}

}  // namespace plait::onnx_files

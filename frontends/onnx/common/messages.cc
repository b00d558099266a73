#include "plait/frontends/onnx/common/messages.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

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
  if constexpr (std::is_same_v<From, uint64_t>) {
    if (!std::in_range<To>(element)) fail("it holds ", element, ", and plait's integers end at 2⁶³ - 1");
  }
  return static_cast<To>(element);
}

/// Reads elements that ONNX stores as `From`. They are in `raw`, or else in the message's field `List`.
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

using ElementReader = Tensor (*)(const TensorProto& message, const Dims& dims, std::string_view raw);

ElementReader reader_of(ElementType type) {
  static const std::map<ElementType, ElementReader> readers{
      {ElementType::float32, read_elements<float, float, kFloats>},
      {ElementType::float64, read_elements<double, double, kDoubles>},
      {ElementType::float16, read_elements<uint16_t, float, kInt32s, from_float16>},
      {ElementType::boolean, read_elements<uint8_t, float, kInt32s>},
      {ElementType::int8, read_elements<int8_t, int64_t, kInt32s>},
      {ElementType::int16, read_elements<int16_t, int64_t, kInt32s>},
      {ElementType::int32, read_elements<int32_t, int64_t, kInt32s>},
      {ElementType::int64, read_elements<int64_t, int64_t, kInt64s>},
      {ElementType::uint8, read_elements<uint8_t, int64_t, kInt32s>},
      {ElementType::uint16, read_elements<uint16_t, int64_t, kInt32s>},
      {ElementType::uint32, read_elements<uint32_t, int64_t, kUint64s>},
      {ElementType::uint64, read_elements<uint64_t, int64_t, kUint64s>},
  };
  return readers.at(type);
}

int64_t parse_byte_count(const std::string& digits) {
  int64_t count = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, count).ptr != end || count < 0) fail("'", digits, "' is not a byte count");
  return count;
}

/// Writes an Attribute of any type, through `std::visit`.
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
  void operator()(const Body& /*body*/) const { fail("a body is no attribute of an ONNX node"); }
  void operator()(const Shape& shape) const { (*this)(shape.at(1)); }
  void operator()(const Tensor& tensor) const {
    message.set_type(AttributeProto::TENSOR);
    write_tensor(tensor, *message.mutable_t());
  }
};

/// JSON holds only UTF-8, and a class may be named after a folder in any encoding. Such a name becomes a list of bytes.
nlohmann::json word_to_json(const std::string& word) {
  using Handler = nlohmann::json::error_handler_t;
  const nlohmann::json plain = word;
  const bool is_utf8 = plain.dump(-1, ' ', false, Handler::ignore) == plain.dump(-1, ' ', false, Handler::replace);
  return is_utf8 ? plain : nlohmann::json(std::vector<uint8_t>(word.begin(), word.end()));
}

std::string word_from_json(const nlohmann::json& word) {
  if (!word.is_array()) return word.get<std::string>();
  const auto bytes = word.get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::string onnx_type_name(int64_t number) {
  const bool is_known = std::in_range<int>(number) && TensorProto::DataType_IsValid(static_cast<int>(number));
  return is_known ? text(TensorProto::DataType_Name(static_cast<int>(number))) : text("number ", number);
}

ElementType readable_type(int64_t number) {
  const std::optional<ElementType> type = find_element_type(number);
  if (!type) fail("the type ", onnx_type_name(number), " is not supported");
  return *type;
}

TensorReader::TensorReader(const std::filesystem::path& model_path)
    : folder_(canonical(absolute(model_path).parent_path())) {}

Tensor TensorReader::read(const TensorProto& message) {
  try {
    const ElementType type = readable_type(message.data_type());
    if (message.dims_size() > kMaxAxes) fail("it has ", message.dims_size(), " axes; the limit is ", kMaxAxes);
    const Dims dims(message.dims().begin(), message.dims().end());
    if (message.data_location() != TensorProto::EXTERNAL) return reader_of(type)(message, dims, message.raw_data());
    return reader_of(type)(message, dims, read_side_file(message, element_count(dims) * traits_of(type).bytes));
  } catch (const Error& error) {
    fail("the tensor '", message.name(), "': ", error.what());
  }
}

std::string TensorReader::read_side_file(const TensorProto& message, int64_t bytes) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", text(bytes)}};
  for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
  const std::filesystem::path location = entries["location"];
  return naming_file(location, [&] {
    // A model must not read other files. So the name is checked before any file is touched, and again once links
    // are resolved.
    const std::filesystem::path name = location.lexically_normal();
    std::error_code error;
    const bool plain_name = name == name.filename() && name.string().find('\0') == std::string::npos;
    const std::filesystem::path path = plain_name ? weakly_canonical(folder_ / name, error) : "";
    if (path.parent_path() != folder_ || path.empty()) fail("a side file must lie beside its model");
    if (parse_byte_count(entries["length"]) != bytes) fail("its length must be ", bytes, ", not ", entries["length"]);
    if (!exists(path, error)) fail("this side file holds the weights and is missing; copy it into the model's folder");
    InputFile file(path);
    std::string raw = file.read(parse_byte_count(entries["offset"]), bytes);
    if ((bytes_read_[path] += bytes) > file.size()) fail("the tensors in it overlap");
    return raw;
  });
}

Attributes TensorReader::read_attributes(const ::onnx::NodeProto& node) {
  Attributes attributes;
  for (const AttributeProto& message : node.attribute()) {
    // An attribute of another type, such as a graph, stays a Shape, so that any rule that reads it fails.
    Attribute& attribute = attributes[message.name()] = Shape();
    const auto& floats = message.floats();
    if (message.type() == AttributeProto::INT) attribute = message.i();
    if (message.type() == AttributeProto::FLOAT) attribute = message.f();
    if (message.type() == AttributeProto::STRING) attribute = message.s();
    if (message.type() == AttributeProto::INTS) attribute = Dims(message.ints().begin(), message.ints().end());
    if (message.type() == AttributeProto::FLOATS) attribute = Tensor::of<float>({-1}, {floats.begin(), floats.end()});
    if (message.type() == AttributeProto::STRINGS) {
      std::string words;
      for (const std::string& word : message.strings()) words += word + ' ';
      attribute = words;
    }
    if (message.type() == AttributeProto::TENSOR) attribute = read(message.t());
  }
  return attributes;
}

void write_tensor(const Tensor& tensor, TensorProto& message) {
  const Tensor stored = is_real(tensor.dtype()) ? tensor : tensor.to(DType::int64);
  message.set_data_type(static_cast<int>(element_type_for(tensor.dtype())));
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
    std::vector<std::string> words;
    try {
      const auto list = nlohmann::json::parse(property.value());
      std::ranges::transform(list.get_ref<const nlohmann::json::array_t&>(), std::back_inserter(words), word_from_json);
    } catch (const nlohmann::json::exception&) {
      fail("the property '", property.key(), "' is not a JSON list of strings");
    }
    metadata[property.key().substr(kMetadataPrefix.size())] = std::move(words);
  }
  return metadata;
}

void write_metadata(const Metadata& metadata, ::onnx::ModelProto& model) {
  for (const auto& [key, values] : metadata) {
    // The file states these types on its inputs and outputs.
    if (key.starts_with(kElementTypeKey)) continue;
    auto& property = *model.add_metadata_props();
    property.set_key(text(kMetadataPrefix, key));
    auto list = nlohmann::json::array();
    for (const std::string& word : values) list.push_back(word_to_json(word));
    property.set_value(list.dump());
  }
}

}  // namespace plait::onnx_files

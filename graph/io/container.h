#pragma once

// This file holds what model files and archives share: the header, the checksum, the text form and tensors.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/graph.pb.h"
#include "plait/graph/tensor.h"

namespace plait {

/// Collects the contents of a file, whose name decides between binary and text.
class ContainerWriter {
 public:
  explicit ContainerWriter(std::filesystem::path path) : path_(std::move(path)) {}

  proto::File& file() { return file_; }
  /// The tensor must not change until `write`.
  void encode(const Tensor& tensor, proto::Tensor& message);
  void write();
  /// The binary form, in place of a file.
  std::string to_bytes() const;

 private:
  /// Hands the pieces of the binary form to `consume`.
  void write_binary(FunctionRef<void(const std::vector<std::string_view>&)> consume) const;
  void write_text();

  std::filesystem::path path_;
  proto::File file_;
  std::vector<Tensor> tensors_;
  uint64_t element_bytes_ = 0;
};

/// A file that has been read and has passed its integrity checks. Errors do not name the file: `naming_file` does.
class ContainerReader {
 public:
  explicit ContainerReader(const std::filesystem::path& path);
  /// Reads either form from memory, which must outlive the reader.
  explicit ContainerReader(std::span<const std::byte> buffer);
  ContainerReader(const ContainerReader&) = delete;
  ContainerReader& operator=(const ContainerReader&) = delete;

  const proto::File& file() const { return file_; }
  Tensor decode(const proto::Tensor& message);

 private:
  void parse_binary(std::string_view bytes);
  void parse_text(std::string_view bytes);
  Tensor decode_elements(const proto::Tensor& message);
  std::string_view claim_elements(uint64_t offset, uint64_t count);

  std::string bytes_;
  std::string_view elements_;
  uint64_t claimed_ = 0;
  proto::File file_;
};

bool names_text_file(const std::filesystem::path& path);

// The two enumerations list the types in the same order.
inline proto::DType encode_dtype(DType dtype) { return static_cast<proto::DType>(dtype); }
inline DType decode_dtype(proto::DType dtype) { return static_cast<DType>(dtype); }

}  // namespace plait

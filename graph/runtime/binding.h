#pragma once

#include <span>
#include <vector>

#include "plait/graph/kernel.h"
#include "plait/graph/model.h"

namespace plait {

/// The inputs of a program, and the feeds that it has been given for them.
class Binding {
 public:
  struct Input {
    /// Gathers and converts a call's share of its rows, or of their columns, into its output. The rows are the listed
    /// ones, or else all in order.
    void read(std::span<const int64_t> listed, const Call& call, bool by_columns) const;

    std::string name;
    Type type;
    DType dtype = DType::float32;  ///< The type that the program computes with.
    int64_t row_size = 0;          ///< The elements for each row of the batch; 0 for an input without rows.
    bool needed = false;           ///< Whether an output reads it. If none does, it may still give the batch size.
    Tensor data;
  };

  Binding(const std::vector<Value>& outputs, const Model& model, bool training);

  /// Checks the feeds against the inputs and keeps them.
  void bind(const Feeds& feeds);
  void release();

  /// The rows of the bound feeds, or 0 if nothing in the program follows the batch.
  int64_t rows() const { return rows_; }
  /// One of the bound feeds that is spread among ranks, or null. The inputs then have only this rank's rows.
  const Tensor* spread_feed() const { return spread_feed_.defined() ? &spread_feed_ : nullptr; }
  /// Throws unless feeds are bound, and the listed rows, if any, can be taken from them.
  void check(std::span<const int64_t> listed) const;

  size_t index_of(const std::string& name) const;
  const Input& operator[](size_t index) const { return inputs_[index]; }

 private:
  void keep_held_rows();

  std::vector<Input> inputs_;
  bool follows_batch_ = false;
  // This names what keeps rows from being picked: a parameter with a batch axis, or an input whose batch axis is not
  // first.
  std::string fixed_by_;
  int64_t parameter_rows_ = 0;
  int64_t rows_ = 0;
  Tensor spread_feed_;
  bool bound_ = false;
};

}  // namespace plait

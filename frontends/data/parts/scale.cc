// Deciding how a file's numbers become a model's input, and applying that.
//
// The decision looks at the values of the training data, never at the type that stores them. Only a model that does not
// record its scale leaves anything open, and what is then assumed is reported in `Part::assumptions`.

#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/frontends/data/numbers/precision.h"
#include "plait/frontends/data/parts/part.h"

namespace plait::reading {
namespace {

constexpr double kByteWhite = 255;
constexpr double kDeepWhite = 65535;
constexpr double kHalfBright = 127;
/// Whole numbers from 256 up to this one may be pixels of 10, 12, 14 or 16 bits.
constexpr double kMaxOfUnknownDepth = 16383;
/// Interpolation and added noise take pixels somewhat beyond black and white.
constexpr double kOvershoot = 1.5;
constexpr PixelRange kByteRange{0, kByteWhite};

NumberRange number_range(const Tensor& x) {
  const auto [least, greatest] = range_of(x);
  return {least, greatest};
}

bool holds_only_whole_numbers(const Tensor& x) {
  return !is_real(x.dtype()) || visit_real(x.dtype(), [&]<class T>(T) {
    return std::ranges::all_of(x.span<T>(), [](T number) { return number == std::floor(number); });
  });
}

/// The number that means white in training images, or 0 if their numbers are no ordinary pixels.
double evident_pixel_max(const Tensor& x, const NumberRange& range) {
  if (range.least < 0 || range.greatest > kDeepWhite) return 0;
  if (range.greatest <= 1) return 1;
  const bool whole = holds_only_whole_numbers(x);
  if (range.greatest > kByteWhite) return whole ? kDeepWhite : 0;
  return whole || range.greatest > kMaxSmallCount ? kByteWhite : 0;
}

/// `x` times `factor`, plus `offset`, in float32. Bytes that are marked as pixels count as from 0 to 1.
Tensor rescaled(const Tensor& x, double factor, double offset) {
  if (x.is_pixels()) factor /= kByteWhite;
  Tensor result = Tensor::uninitialized(x.dims());
  visit(x.dtype(), [&]<class T>(T) {
    std::ranges::transform(x.span<T>(), result.data<float>(),
                           [&](T number) { return static_cast<float>(static_cast<double>(number) * factor + offset); });
  });
  return result;
}

/// Chooses the scale of one part, and leaves its pixels running from 0 to 1.
class Scaler {
 public:
  Scaler(Part& part, const Request& request)
      : part_(part), x_(part.x), scale_(part.scale), request_(request), schema_(request.schema) {
    scale_ = schema_.scale;
  }

  void scale() {
    if (part_.decoded) return scale_pictures();
    range_ = number_range(x_);
    if (!request_.has_schema()) {
      choose_for_training();
    } else if (schema_.from_graph && scale_.pixel_max == 0) {
      choose_for_imported_model();
    } else if (scale_.pixel_max == 0) {
      choose_for_unrecorded_scale();
    } else {
      const bool pixels = scale_.pixel_max > 1 || schema_.graph_white > 0;
      if (schema_.from_graph && !scale_.pixel_range && pixels) assume_pixel_range();
      request_.options.pixel_max > 0 && scale_.pixel_range ? check_stated_white() : check_fit();
    }
    if (scale_.largest == 0) {
      scale_.largest = range_.magnitude();
      scale_.least = range_.least;
    }
    scale_.pixel_range ? divide_by_white() : keep_values();
  }

 private:
  /// A picture file states its own depth, so only the range that the model takes can be in doubt.
  void scale_pictures() {
    if (request_.options.pixel_max > 0) {
      fail(Setting{"pixel_max"}, " is for arrays and tables; a picture file states its own depth");
    }
    const bool recorded = !schema_.from_graph && (scale_.pixel_max > 0 || schema_.form == Form::table);
    if (recorded && !scale_.pixel_range) return feed_pictures_as_numbers();
    if (scale_.pixel_max == 0) scale_.pixel_max = x_.dtype() == DType::uint8 ? kByteWhite : kDeepWhite;
    if (!request_.has_schema()) scale_.largest = scale_.pixel_max;
    if (!scale_.pixel_range) return assume_pixel_range();
    if (schema_.from_graph) part_.notes.push_back(text("Pixels are fed from ", *scale_.pixel_range, "."));
  }

  /// A model that standardizes columns of bytes can take the bytes of a picture, whatever the columns were called.
  void feed_pictures_as_numbers() {
    const bool bytes_fit = scale_.largest == 0 || (scale_.largest > kMaxSmallCount && scale_.largest <= kByteWhite);
    if (schema_.form == Form::images || x_.dtype() != DType::uint8 || !bytes_fit) {
      fail("the model was trained on ", training_numbers(),
           ", and does not record which mean black and white; say so with ", Setting{"pixel_range", "BLACK,WHITE"});
    }
    scale_.pixel_range = kByteRange;
    part_.assumptions.push_back(
        text("The model was not trained on pictures, so pixels are fed from ", kByteRange, "."));
  }

  void assume_pixel_range() {
    const double white = schema_.graph_white > 0 ? schema_.graph_white : schema_.dtype == DType::int64 ? kByteWhite : 1;
    const PixelRange range = scale_.pixel_range.emplace(PixelRange{0, white});
    if (!request_.has_schema()) return;
    const char* reason = white > 1 ? "as the model's graph suggests" : "as the model does not record a range";
    (schema_.from_graph ? part_.assumptions : part_.notes)
        .push_back(text("Pixels are fed from ", range, ", ", reason, "; ", Setting{"pixel_range"}, " sets another."));
  }

  void choose_for_training() {
    const bool stated = scale_.pixel_max > 0 || scale_.pixel_range;
    if (stated && part_.form != Form::images) {
      fail(Setting{scale_.pixel_max > 0 ? "pixel_max" : "pixel_range"}, " is for images, and these examples are not");
    }
    if (scale_.pixel_max == 0 && part_.form == Form::images) {
      scale_.pixel_max = has_unknown_depth() ? 0 : evident_pixel_max(x_, range_);
      // Dividing a large file's numbers would take a copy of them, so the model's graph scales them instead.
      if (!part_.large.empty() && !stated && scale_.pixel_max > 1 && x_.dtype() != DType::uint8) scale_.pixel_max = 0;
      if (has_unknown_depth()) {
        part_.notes.push_back(text("The numbers, up to ", range_.greatest,
                                   ", do not show which is white, so they are kept; ", Setting{"pixel_max"},
                                   " states it."));
      } else if (scale_.pixel_max == kDeepWhite || (scale_.pixel_max > 1 && range_.greatest <= kMaxSmallCount)) {
        part_.notes.push_back(
            text("White is taken to be ", scale_.pixel_max, "; ", Setting{"pixel_max"}, " sets another."));
      }
    }
    if (scale_.pixel_max == 0 && stated) refuse_unknown_white();
    if (scale_.pixel_max > 0 && !scale_.pixel_range) scale_.pixel_range.emplace();
    if (scale_.pixel_max > 0) check_stated_white();
    if (scale_.pixel_max == 0) scale_.pixel_max = 1;
  }

  bool has_unknown_depth() const {
    return range_.greatest <= kMaxOfUnknownDepth && range_.greatest > kByteWhite && evident_pixel_max(x_, range_) > 0;
  }

  [[noreturn]] void refuse_unknown_white() const {
    fail("it is not evident which number from ", range_.least, " to ", range_.greatest, " means white; give ",
         Setting{"pixel_max"});
  }

  /// Whether these could be images for the model, to judge by the sizes alone.
  bool shaped_like_pixels() const {
    return part_.form != Form::table && image_size_for(schema_) && (x_.rank() > 2 || x_.row_size() >= kMinFlatPixels);
  }

  /// An imported model gets arrays as they are, since users prepare them for it, unless they hold raw pixels.
  void choose_for_imported_model() {
    const bool stated = scale_.pixel_range.has_value();
    const bool may_be_pixels = shaped_like_pixels() || request_.options.pixel_range;
    const double white = may_be_pixels ? evident_pixel_max(x_, range_) : 0;
    scale_.pixel_max = 1;
    if (stated && white > 0) {
      if (has_unknown_depth()) refuse_unknown_white();
      assume_white(white);
    } else if (stated) {
      scale_.pixel_range.reset();
      part_.assumptions.emplace_back("These numbers are no raw pixels, so they are fed as they are.");
    } else if (may_be_pixels && schema_.graph_white > 0) {
      // Whole numbers below the graph's white may be dark pixels on its own scale.
      const bool evident = white == 1 ? are_unit_fractions() : white > schema_.graph_white && !has_unknown_depth();
      assume_pixel_range();
      assume_white(evident ? white : schema_.graph_white);
      scale_.largest = scale_.pixel_max;
      if (!evident) check_fit();
    } else if (white == kByteWhite && schema_.dtype != DType::int64) {
      // Floats of this size may have been prepared for the model, and small numbers may be counts.
      if (is_real(x_.dtype()) || range_.greatest <= kHalfBright) {
        fail("its numbers, from ", range_.least, " to ", range_.greatest,
             ", may be raw pixels, and the model does not record their range; give ", Setting{"pixel_range", "0,1"},
             " to divide them by 255, or ", Setting{"pixel_range", "0,255"}, " to feed them as they are");
      }
      scale_.pixel_max = white;
      assume_pixel_range();
    } else if (may_be_pixels || (x_.dtype() == DType::uint8 && schema_.dtype != DType::int64)) {
      // This changes no number. It lets the model take picture files once it has been fine-tuned on these.
      if (white == 1 && schema_.dtype != DType::int64) scale_.pixel_range.emplace();
      part_.assumptions.push_back(text("The numbers, from ", range_.least, " to ", range_.greatest,
                                       ", are fed as they are; ", Setting{"pixel_range"}, " scales them as pixels."));
    }
  }

  void assume_white(double white) {
    scale_.pixel_max = white;
    part_.assumptions.push_back(text("The numbers are taken as pixels from 0 to ", white, ", and fed from ",
                                     scale_.pixel_range.value(), "; ", Setting{"pixel_max"}, " sets another white."));
  }

  /// Models of plait's first release record no scale. They were given integer pixels over 255, and all else as it was.
  void choose_for_unrecorded_scale() {
    const bool may_be_images = schema_.form == Form::images || (shaped_like_pixels() && range_.greatest > kHalfBright);
    const bool bytes = x_.dtype() == DType::uint8 || (may_be_images && !is_real(x_.dtype()) && holds_only_bytes(x_));
    const bool divided = bytes && schema_.form != Form::table && schema_.dtype != DType::int64;
    if (divided && x_.dtype() != DType::uint8 && range_.greatest <= kHalfBright) {
      fail("the model does not record its scale, and integers up to ", range_.greatest,
           " may be counts or dark pixels; give ", Setting{"pixel_max", "1"},
           " if its training data was as small, and else ", Setting{"pixel_max", "255"});
    }
    scale_.pixel_max = divided ? kByteWhite : 1;
    const bool unit_images = schema_.form == Form::images && range_.least >= 0 && range_.greatest <= 1;
    if ((divided || unit_images) && !scale_.pixel_range) scale_.pixel_range.emplace();
    if (schema_.form == Form::table) return;
    const bool doubtful = schema_.form == Form::images && !divided && !unit_images;
    (doubtful ? part_.assumptions : part_.notes)
        .push_back(text("The model does not record its scale, so these ",
                        divided ? "integers are divided by 255; " : "numbers are fed as they are; ",
                        Setting{"pixel_max"}, " sets what to divide by."));
  }

  bool are_unit_fractions() const { return range_.magnitude() <= kOvershoot && !holds_only_whole_numbers(x_); }

  bool within_black_and_white() const {
    return range_.greatest <= kOvershoot * scale_.pixel_max && range_.least >= (1 - kOvershoot) * scale_.pixel_max;
  }

  void check_stated_white() {
    const bool too_faint = !request_.has_schema() && scale_.pixel_max > kMaxSmallCount && are_unit_fractions();
    if (within_black_and_white() && !too_faint) return;
    // Dividing by 1 asks for the numbers as they are. A model of pixels gets them so only if both settings say it.
    const bool may_keep = !request_.has_schema() || request_.options.pixel_range;
    if (may_keep && scale_.pixel_max == 1 && scale_.pixel_range == PixelRange()) return scale_.pixel_range.reset();
    fail("its numbers run from ", range_.least, " to ", range_.greatest, ", so ", Setting{"pixel_max"}, " cannot be ",
         scale_.pixel_max, range_.least < 0 ? ", with black at 0" : "");
  }

  std::string training_numbers() const {
    if (scale_.pixel_range) return text("pixels from 0 to ", scale_.pixel_max);
    if (scale_.largest == 0) return "numbers that are not ordinary pixels";
    return text("numbers no larger than ", scale_.largest,
                scale_.least < 0 ? text(" and as low as ", scale_.least) : "");
  }

  /// Refuses images that are evidently on another scale than those that the model was trained on.
  void check_fit() {
    // The usual depths are a factor of 16 or more apart.
    constexpr double kMaxRatio = 8;
    // Fewer images than this may all be dark, or all bright, by chance.
    constexpr int64_t kMinTellingImages = 8;
    if (!scale_.pixel_range && schema_.form != Form::images) return;
    const double largest = scale_.largest;
    const double size = range_.magnitude();
    const bool beyond = scale_.pixel_range ? !within_black_and_white() : largest > 0 && size > kMaxRatio * largest;
    const bool fractions = (scale_.pixel_range ? scale_.pixel_max : largest) > kMaxSmallCount && are_unit_fractions();
    const bool dark = size > 0 && size * kMaxRatio < largest;
    const bool lacks_negatives = range_.least >= 0 && largest > 0 && scale_.least < -largest / 2;
    const bool too_narrow = dark && x_.dtype() == DType::uint8 && largest > kByteWhite;
    if (!beyond && !fractions && !dark && !lacks_negatives) return;

    const std::string finding = text("numbers run from ", range_.least, " to ", range_.greatest, ", but the model ",
                                     schema_.from_graph ? "takes " : "was trained on ", training_numbers(), "; ");
    if (beyond || fractions || too_narrow || x_.rows() >= kMinTellingImages) fail("its ", finding, scale_advice());
    part_.assumptions.push_back(text("The ", finding, "they are taken to be on that scale."));
  }

  std::string scale_advice() const {
    const std::string keep =
        text(Setting{"pixel_max", "1"}, " with ", Setting{"pixel_range", "0,1"}, " feeds them as they are");
    // No setting can state a black other than 0.
    if (range_.least < -range_.magnitude() / 4) return "save them on the model's scale; if they are on it, " + keep;
    if (scale_.pixel_range) return text("say which number means white here with ", Setting{"pixel_max"});
    return text("give both ", Setting{"pixel_max"}, " for white here and ", Setting{"pixel_range", "BLACK,WHITE"},
                " for black and white in the training data; if they are on its scale, ", keep);
  }

  /// Bytes stay bytes, whatever type stored them, so that they take a quarter of the memory.
  void divide_by_white() {
    if (scale_.pixel_max == kByteWhite && holds_only_bytes(x_)) {
      x_ = x_.to(DType::uint8).as_pixels();
    } else {
      const DType real = is_real(schema_.dtype) ? schema_.dtype : DType::float32;
      x_ = scale_.pixel_max == 1 ? x_.to(real) : rescaled(x_, 1 / scale_.pixel_max, 0);
    }
  }

  /// Keeps the numbers' values, in the type that the model takes or that the training data needs.
  void keep_values() {
    DType dtype = schema_.dtype;
    if (!request_.has_schema()) {
      const std::vector<NumberRange> ranges = part_.form == Form::images ? std::vector{range_} : column_ranges({x_});
      if (x_.rows() > 1) check_digits(ranges, "feature");
      if (std::ranges::any_of(ranges, &NumberRange::needs_float64)) dtype = DType::float64;
    }
    const bool beyond_type = range_.least < schema_.input_min || range_.greatest > schema_.input_max;
    if (dtype == DType::int64 && (beyond_type || !holds_only_whole_numbers(x_))) {
      fail("its numbers run from ", range_.least, " to ", range_.greatest, ", but the model takes whole numbers",
           beyond_type ? text(" from ", schema_.input_min, " to ", schema_.input_max) : "", "; if they are pixels, ",
           Setting{"pixel_range", "BLACK,WHITE"}, " brings them to the model's range");
    }
    x_ = x_.to(dtype);
    if (range_.magnitude() > std::numeric_limits<float>::max()) check_finite(x_, "example");
  }

  Part& part_;
  Tensor& x_;
  Scale& scale_;
  const Request& request_;
  const Schema& schema_;
  NumberRange range_;
};

}  // namespace

void scale_examples(Part& part, const Request& request) { Scaler(part, request).scale(); }

void apply_pixel_range(Part& part, const Request& request) {
  if (!part.scale.pixel_range) return;
  const PixelRange range = *part.scale.pixel_range;
  const bool wants_integers = request.schema.dtype == DType::int64;
  const auto [least, greatest] = std::minmax(range.black, range.white);
  if (least < request.schema.input_min || greatest > request.schema.input_max) {
    fail("the model takes whole numbers from ", request.schema.input_min, " to ", request.schema.input_max,
         ", so pixels cannot be fed from ", range, "; ", Setting{"pixel_range"}, " sets another range");
  }
  if (range == PixelRange() && !wants_integers) return;
  if (range == kByteRange && part.x.is_pixels()) {
    part.x = part.x.to(DType::uint8);
    return;
  }
  part.x = rescaled(part.x, range.white - range.black, range.black);
  if (!wants_integers) return;
  for (float& number : part.x.span<float>()) {
    number =
        static_cast<float>(std::clamp<double>(std::round(number), request.schema.input_min, request.schema.input_max));
  }
  part.x = part.x.to(DType::int32);
}

}  // namespace plait::reading

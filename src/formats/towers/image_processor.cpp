#include "formats/towers/image_processor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/folder_files.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

JsonSection open_image_settings(const std::filesystem::path& folder, const JsonSection& processor) {
  if (processor.has("image_processor")) return processor.section("image_processor");
  const std::filesystem::path path = folder / "preprocessor_config.json";
  if (!is_present(path)) {
    fail(ErrorKind::kNotFound,
         "{} is missing, and says how to prepare an image. Get it from the model's repository; if the model "
         "is in the store, pull it again.",
         path.string());
  }
  return JsonSection::open(path);
}

}  // namespace

ProcessorFiles open_processor_files(const std::filesystem::path& folder,
                                    std::initializer_list<std::string_view> types) {
  const std::filesystem::path path = folder / "processor_config.json";
  JsonSection processor = is_present(path) ? JsonSection::open(path) : JsonSection("{}", path.string());
  if (processor.has("images_kwargs")) {
    fail(ErrorKind::kUnsupported,
         "{}: Triga does not read images_kwargs. Give the image processor those keys.", processor.file());
  }
  JsonSection image = open_image_settings(folder, processor);
  const std::string_view type = image.string("image_processor_type").value_or(*types.begin());
  if (std::ranges::none_of(types, [type](std::string_view known) { return type.starts_with(known); })) {
    fail(ErrorKind::kUnsupported, "{}: {} is {}; Triga runs this model only with {}", image.file(),
         image.path_of("image_processor_type"), quote(type), *types.begin());
  }
  return {std::move(processor), std::move(image)};
}

bool is_switched_on(const JsonSection& image, std::string_view key) {
  return image.boolean(key).value_or(!image.is_null(key));
}

PixelConfig read_pixel_config(const JsonSection& image, PixelConfig usual) {
  if (!is_switched_on(image, "do_resize")) {
    fail(ErrorKind::kUnsupported, "{}: {} is off, and Triga always resizes", image.file(),
         image.path_of("do_resize"));
  }
  PixelConfig pixels = usual;
  const int64_t resample = image.integer("resample").value_or(static_cast<int64_t>(usual.resample));
  if (resample < 0 || resample > static_cast<int64_t>(Resample::kBicubic)) {
    fail(ErrorKind::kUnsupported,
         "{}: {} is {}; Triga has 0 (nearest), 1 (Lanczos), 2 (bilinear) and 3 (bicubic)", image.file(),
         image.path_of("resample"), resample);
  }
  pixels.resample = static_cast<Resample>(resample);
  pixels.scale = !is_switched_on(image, "do_rescale")
                     ? 1
                     : image.number("rescale_factor", kMultiplierRange).value_or(usual.scale);
  if (!is_switched_on(image, "do_normalize")) {
    pixels.mean.fill(0);
    pixels.deviation.fill(1);
    return pixels;
  }
  const auto read = [&](std::string_view key, Interval range, std::array<float, 3>& channels) {
    if (const auto values = image.numbers(key, range))
      channels = checked_channels(image.file(), image.path_of(key), *values, range);
  };
  read("image_mean", kPixelMeanRange, pixels.mean);
  read("image_std", kMultiplierRange, pixels.deviation);
  return pixels;
}

JsonSection read_size_section(const JsonSection& image, std::string_view key,
                              std::initializer_list<std::string_view> known) {
  JsonSection size = image.section(key);
  for (const std::string_view stated : size.keys()) {
    if (std::ranges::count(known, stated) == 0) {
      fail(ErrorKind::kUnsupported, "{}: Triga does not support {} for this model", size.file(),
           quote(size.path_of(stated)));
    }
  }
  return size;
}

void expect_setting(const JsonSection& section, std::string_view key, size_t usual, size_t needed) {
  const std::optional<int64_t> stated = section.integer(key);
  if (std::cmp_equal(stated.value_or(static_cast<int64_t>(usual)), needed)) return;
  fail(ErrorKind::kUnsupported, "{}: {} is {}, but the model's encoder needs {}", section.file(),
       section.path_of(key), stated ? fmt::format("{}", *stated) : fmt::format("{} by default", usual),
       needed);
}

}  // namespace triga

#include "cli/progress_bar.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "base/spelling.h"
#include "cli/output.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::seconds kLineInterval{10};
constexpr size_t kMinBarColumns = 10;
constexpr size_t kMaxBarColumns = 40;

double share_done(const hub::PullProgress& progress) {
  return static_cast<double>(progress.done_bytes) / static_cast<double>(progress.total_bytes);
}

// Shorter than `columns`, since a line that wraps cannot be drawn over.
std::string draw_bar(double share, const std::string& figures, size_t columns) {
  const size_t taken = figures.size() + std::string_view("[] ").size() + 1;
  if (columns < taken + kMinBarColumns) return figures.substr(0, columns - 1);
  const size_t width = std::min(columns - taken, kMaxBarColumns);
  const auto filled = static_cast<size_t>(share * static_cast<double>(width));
  return fmt::format("[{}{}] {}", std::string(filled, '='), std::string(width - filled, ' '), figures);
}

class ProgressBar {
 public:
  void operator()(const hub::PullProgress& progress) {
    const Clock::time_point now = Clock::now();
    if (progress.done_bytes == progress.total_bytes) {
      set_status_line("");
      return;
    }
    if (!started_) {
      print_note(fmt::format("pulling {} ({})", progress.name, format_bytes(progress.total_bytes)));
      started_ = shown_ = now;
      is_terminal_ = error_terminal_columns().has_value();
    } else if (progress.done_bytes > last_bytes_) {
      received_bytes_ += progress.done_bytes - last_bytes_;
    }
    last_bytes_ = progress.done_bytes;

    if (now - shown_ < (is_terminal_ ? kBarInterval : kLineInterval)) return;
    shown_ = now;
    if (const auto columns = error_terminal_columns()) {
      set_status_line(draw_bar(share_done(progress), figures(progress, now), *columns));
    } else {
      print_note(figures(progress, now));
    }
  }

 private:
  std::string figures(const hub::PullProgress& progress, Clock::time_point now) const {
    std::string text = fmt::format("{:2}% of {}", static_cast<int>(100 * share_done(progress)),
                                   format_bytes(progress.total_bytes));
    const double seconds = std::chrono::duration<double>(now - *started_).count();
    const auto speed = static_cast<uint64_t>(static_cast<double>(received_bytes_) / seconds);
    if (speed == 0) return text;
    const uint64_t left = (progress.total_bytes - progress.done_bytes) / speed;
    return fmt::format("{}, {}/s, {}:{:02} left", text, format_bytes(speed), left / 60, left % 60);
  }

  std::optional<Clock::time_point> started_;
  Clock::time_point shown_;
  bool is_terminal_ = false;
  uint64_t last_bytes_ = 0;
  uint64_t received_bytes_ = 0;  // since started_, so without what an earlier pull left
};

}  // namespace

hub::ProgressCallback make_progress_bar(const CommonOptions& options) {
  if (options.log_level > LogLevel::kInfo) return {};
  return ProgressBar();
}

}  // namespace triga::cli

// The `loop` variable, which also drives its for statement.
#pragma once

#include <memory>
#include <optional>

#include "text/jinja/objects.h"

namespace triga::jinja {

// Reads ahead only when asked for `last`, `length` and the like, because the condition of a filtered loop
// sees what the body has done to a namespace so far.
class Loop final : public Object, public std::enable_shared_from_this<Loop> {
 public:
  // `recurse` is empty unless the loop is recursive.
  Loop(Cursor source, size_t depth, Callback recurse);

  const char* type_name() const override { return "loop"; }
  std::optional<Value> attribute(const Value& name) override;
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override;

  // Moves to the next item and returns it.
  std::optional<Value> advance();

  // Held by the statement. When that ends, the loop lets go of every value, and of the callbacks, which
  // refer to the statement's stack frame.
  struct Close {
    void operator()(Loop* loop) const { loop->state_.reset(); }
  };
  using Closer = std::unique_ptr<Loop, Close>;

 private:
  struct State {
    Cursor source;
    Callback recurse;
    size_t depth = 0;
    Values items;      // all that were read from the source
    size_t index = 0;  // of the current item, from 1
    std::optional<Value> last_changed;
  };

  State& state();
  bool has(size_t count);  // reads ahead until there are as many items
  size_t size();
  Value cycle(const Arguments& arguments);
  Value changed(const Arguments& arguments);

  std::optional<State> state_;
};

}  // namespace triga::jinja

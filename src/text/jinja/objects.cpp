#include "text/jinja/objects.h"

#include "text/jinja/errors.h"
#include "text/jinja/print.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

class Function final : public Object {
 public:
  explicit Function(Callback callback) : callback_(std::move(callback)) {}

  const char* type_name() const override { return "function"; }
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override { return callback_(arguments); }

 private:
  Callback callback_;
};

// The item at `position`, which moves past it. In a string, a position is a byte offset.
std::optional<Value> take_item(const Value& value, size_t& position) {
  spend();
  if (value.is_sequence()) {
    if (position < value.items().size()) return value.items()[position++];
  } else if (value.is(Kind::kDict)) {
    if (position < value.entries().size()) return value.entries().begin()[position++].key;
  } else if (value.is_string()) {
    if (position < value.text().size()) {
      const size_t begin = std::exchange(position, position + value.text().char_at(position).size);
      return Value::string(value.text().slice(begin, position));
    }
  } else if (auto* generator = value.as_object<Generator>()) {
    return generator->next();
  }
  return std::nullopt;
}

}  // namespace

bool is_iterable(const Value& value) {
  return value.is_undefined() || value.is_string() || value.is_sequence() || value.is(Kind::kDict) ||
         value.as_object<Generator>() != nullptr;
}

Cursor iterate(const Value& value) {
  if (!is_iterable(value)) value.reject_type("something to iterate over");
  return [value, position = size_t{0}]() mutable { return take_item(value, position); };
}

Values collect(const Value& value) {
  Values items;
  const Cursor next = iterate(value);
  while (std::optional<Value> item = next()) items.push_back(*std::move(item));
  return items;
}

size_t length(const Value& value) {
  if (value.is_undefined()) return 0;
  if (value.is_string()) return value.text().length();
  if (value.is_sequence()) return value.items().size();
  if (!value.is(Kind::kDict)) value.reject_type("something with a length");
  return value.entries().size();
}

Value call(const Value& callee, const Arguments& arguments) {
  Object* object = callee.as_object();
  if (object == nullptr) callee.reject_type("something to call");
  return object->call(arguments);
}

Value make_function(Callback callback, size_t held_depth) {
  return Value::object(make_metered<Function>(std::move(callback)), held_depth);
}

Value make_generator(Cursor cursor, size_t held_depth) {
  return Value::object(make_metered<Generator>(std::move(cursor)), held_depth);
}

std::optional<Value> Generator::next() {
  const Descent descent;
  if (std::exchange(running_, true)) reject("a generator reads from itself");
  std::optional<Value> item = cursor_();
  running_ = false;
  return item;
}

void WideInteger::write_repr(Text& out) const { out.append(fmt::format("{}", value_)); }

std::optional<Value> Namespace::attribute(const Value& name) {
  const Value* value = attributes_.find(name);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

void Namespace::write_repr(Text& out) const {
  out.append("<Namespace ");
  jinja::write_repr(out, Value::dict(attributes_));
  out.append(">");
}

void Namespace::set(const Value& name, Value value) {
  if (name.is_string() && name.view().starts_with('_')) {
    reject("a namespace cannot hold {}, which starts with an underscore", quote(name.view()));
  }
  attributes_.set(name, std::move(value));
}

Namespaces::~Namespaces() {
  for (const Value& each : all_) each.as_object<Namespace>()->clear();
}

Value Namespaces::make(const Dict& attributes) {
  const auto made = make_metered<Namespace>();
  all_.push_back(Value::object(made));
  for (const auto& [name, value] : attributes) made->set(name, value);
  return all_.back();
}

}  // namespace triga::jinja

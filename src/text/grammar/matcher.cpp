#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "text/grammar/grammar.h"
#include "text/grammar/state_machine.h"
#include "text/grammar/token_table.h"

namespace triga::grammar {
namespace {

constexpr size_t kMaxKeptMasks = 64;
constexpr size_t kNodesWorthKeeping = 2000;  // a mask that took fewer is as quickly made again
constexpr size_t kMaxTextsTried = 8;         // for ready masks, in one state

}  // namespace

class Matcher::Impl {
 public:
  explicit Impl(std::shared_ptr<const Grammar> grammar)
      : grammar_(std::move(grammar)),
        machine_(grammar_->rules),
        state_(machine_.start(grammar_->root)),
        mask_(grammar_->tokens->mask_words()) {}

  std::span<const uint64_t> allowed_tokens() {
    masked_ = machine_.generalized(state_, grammar_->tokens->most_bytes());
    if (const auto kept = kept_masks_.find(masked_); kept != kept_masks_.end()) return kept->second;
    machine_.begin_token();
    std::ranges::fill(mask_, 0);
    size_t nodes = 0;
    for (const TokenSlice& slice : grammar_->tokens->slices()) nodes += allow_from(slice);
    allow_reserved();
    if (nodes >= kNodesWorthKeeping) {
      if (kept_masks_.size() == kMaxKeptMasks) kept_masks_.clear();
      kept_masks_.emplace(masked_, mask_);
    }
    return mask_;
  }

  bool may_end() const { return machine_.may_end(state_); }

  void accept(TokenId id) {
    machine_.begin_token();
    const std::string_view bytes = grammar_->tokens->bytes(id);
    StateId next = state_;
    if (bytes.empty() || std::ranges::binary_search(grammar_->reserved, id)) {
      next = machine_.next_by_token(state_, id);
    } else {
      for (const char byte : bytes) next = machine_.next(next, static_cast<uint8_t>(byte));
    }
    if (next == StateMachine::kDead) {
      fail(ErrorKind::kInvalidArgument, "the grammar does not allow token {} here", id);
    }
    state_ = next;
    if (machine_.is_large()) {
      state_ = machine_.compact(state_);
      kept_masks_.clear();
    }
  }

 private:
  const RuleNode* top_rule(StackId stack) const {
    return stack == Stacks::kEmpty ? nullptr : &grammar_->rules[machine_.top(stack).rule];
  }

  // Returns the trie nodes that it visited.
  size_t allow_from(const TokenSlice& slice) {
    const auto [stack, reach] = longest_reach(slice);
    if (reach.characters == 0) return walk(slice, 0);
    slice.allow_up_to(reach.characters, mask_);
    if (reach.characters == slice.longest()) return 0;
    // A longer token could still leave the text on its way, or follow another reading.
    if (reach.is_exact) {
      const StateId other = machine_.after_ending(masked_, stack);
      if (!reads_any(other, slice.form()->first) && !reads_any(other, slice.form()->rest)) return 0;
    }
    return walk(slice, reach.characters);
  }

  std::pair<StackId, TextLanguage::Reach> longest_reach(const TokenSlice& slice) const {
    std::pair<StackId, TextLanguage::Reach> best;
    if (!slice.form()) return best;
    size_t tried = 0;
    for (const StackId stack : machine_.stacks(masked_)) {
      const RuleNode* node = top_rule(stack);
      if (node == nullptr || node->kind != RuleNode::kText) continue;
      const auto reach = node->text->reach(machine_.top(stack).at, *slice.form(), slice.longest());
      if (reach.characters > best.second.characters) best = {stack, reach};
      if (++tried == kMaxTextsTried) break;
    }
    return best;
  }

  // Errs towards true for characters beyond ASCII.
  bool reads_any(StateId state, const CharSet& alphabet) {
    for (const CharRange range : alphabet.ranges()) {
      const char32_t last = range.last < 0x80 ? range.last : 0xff;
      for (char32_t byte = std::min<char32_t>(range.first, 0x80); byte <= last; ++byte) {
        if (machine_.next(state, static_cast<uint8_t>(byte)) != StateMachine::kDead) return true;
      }
      if (last == 0xff) break;
    }
    return false;
  }

  // Tries the tokens that are longer than `known_characters`.
  size_t walk(const TokenSlice& slice, uint32_t known_characters) {
    const std::span<const TrieNode> trie = slice.trie();
    const std::span<uint64_t> mask = mask_;
    std::array<StateId, kMaxTokenBytes + 1> state_at_depth;
    state_at_depth[0] = masked_;
    size_t visited = 0;
    for (size_t i = 0; i < trie.size(); ++visited) {
      const TrieNode& node = trie[i];
      const StateId next = node.longest <= known_characters
                               ? StateMachine::kDead
                               : machine_.next(state_at_depth[node.depth], node.byte);
      if (next == StateMachine::kDead) {
        i = node.after_subtree;
        continue;
      }
      if (node.token != kNoTokenHere) allow(mask, node.token);
      state_at_depth[node.depth + 1] = next;
      ++i;
    }
    return visited;
  }

  void allow_reserved() {
    for (const TokenId id : grammar_->reserved) mask_[id / 64] &= ~(uint64_t{1} << (id % 64));
    for (const StackId stack : machine_.stacks(masked_)) {
      const RuleNode* node = top_rule(stack);
      if (node != nullptr && node->kind == RuleNode::kToken) allow(mask_, node->token);
    }
  }

  std::shared_ptr<const Grammar> grammar_;
  StateMachine machine_;
  StateId state_;
  StateId masked_ = StateMachine::kDead;  // stands in for it while a mask is made
  std::vector<uint64_t> mask_;
  std::unordered_map<StateId, std::vector<uint64_t>> kept_masks_;
};

Matcher::Matcher(std::shared_ptr<const Grammar> grammar)
    : impl_(std::make_unique<Impl>(std::move(grammar))) {}
Matcher::~Matcher() = default;
Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;

std::span<const uint64_t> Matcher::allowed_tokens() { return impl_->allowed_tokens(); }
bool Matcher::may_end() const { return impl_->may_end(); }
void Matcher::accept(TokenId id) { impl_->accept(id); }

}  // namespace triga::grammar

// The sections of tokenizer.json that describe steps. Each is one step, or a Sequence of them.
#pragma once

#include "text/tokenizer/parts.h"

namespace triga::tokenization {

class JsonNode;

Normalizer read_normalizer(const JsonNode& section);
PreTokenizer read_pre_tokenizer(const JsonNode& section);
Decoder read_decoder(const JsonNode& section);
// Sets the prefix and the suffix. The vocabulary must be complete.
void read_post_processor(const JsonNode& section, Parts& parts);

}  // namespace triga::tokenization

// A libtriga_qairt from another release.
#include "devices/qairt/provider.h"

extern "C" const triga::qairt::ProviderPlugin* triga_qairt_plugin() {
  static constexpr triga::qairt::ProviderPlugin kPlugin{triga::qairt::kProviderAbi, "0.0.1", nullptr};
  return &kPlugin;
}

#pragma once

namespace triga {

// For a TCP connection that a server has accepted: small writes leave at once, and a peer that has lost its
// power or its network is noticed within a minute. An option that the system lacks is left as it is.
void tune_client_socket(int descriptor);

}  // namespace triga

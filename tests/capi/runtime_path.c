// Makes the calls that its arguments name, and prints a line for each: the status, and any message.
#include <stdio.h>
#include <triga/triga.h>

static triga_status make_call(const char* call) {
  const triga_settings wrong = {0};
  const triga_string with_nul = {"a\0b", 3};
  triga_model model;
  if (strncmp(call, "set=", 4) == 0) return triga_set_qairt_runtime_path(triga_str(call + 4));
  if (strncmp(call, "load=", 5) == 0) return triga_load_model(triga_str(call + 5), NULL, &model);
  if (strcmp(call, "set-nul") == 0) return triga_set_qairt_runtime_path(with_nul);
  if (strcmp(call, "init") == 0) return triga_init(NULL);
  if (strcmp(call, "init-wrongly") == 0) return triga_init(&wrong);
  return triga_deinit();
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const triga_status status = make_call(argv[i]);
    printf("%s%s%s\n", triga_status_name(status), status ? ": " : "", status ? triga_last_error() : "");
  }
  return 0;
}

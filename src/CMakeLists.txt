# Lowest layer first. A folder includes only from those before it: see docs/architecture.md.
triga_add_folders(base platform hub formats text/tokenizer text/jinja text/chat graph devices placement models
                  engine diagnose cli)

"""A working plugin of each kind. `new_plugin` copies one and renames its stage."""

//! Matrix Market and FROSTT files. The code that reads and writes them is part of the program, and needs only libc.

mod read;
mod scanner;
mod write;

use super::*;
pub use read::read;
pub use write::write;

/// The address of a file's name, if the value is a pointer and the tensor's elements have a decimal form.
fn file_name(c: &Code, format: &Format, name: Value) -> Option<Value> {
    (c.ty(name) == Type::POINTER && format.ty.element().part().width() <= 64).then(|| {
        c.fail_if(c.eq(c.address_in(name), 0), "a tensor's file has no name", 0);
        name
    })
}

fn length_of(c: &Code, name: Value) -> Value {
    c.to_index(c.call_c("strlen", Type::I64, &[name]))
}

fn has_mtx_suffix(c: &Code, name: Value) -> Value {
    let suffix = c.pointer(c.add(c.address_in(name), c.sub(c.max(length_of(c, name), 4), 4)));
    c.eq(c.call_c("strcasecmp", Type::I32, &[suffix, c.text(".mtx")]), c.int32(0))
}

/// Ends the program with the system's reason if `condition` holds.
fn fail_if_unusable(c: &Code, condition: Value, name: Value, action: &str) {
    c.when(condition, || c.exit_with(c.text(&format!("%s: error: cannot {action} the file: %m\n")), &[name]));
}

fn opened(c: &Code, file: Value, name: Value) -> Value {
    fail_if_unusable(c, c.eq(c.address_in(file), 0), name, "open");
    file
}

fn close(c: &Code, file: Value, name: Value, action: &str) {
    let failures = ["ferror", "fclose"].map(|function| c.ne(c.call_c(function, Type::I32, &[file]), c.int32(0)));
    fail_if_unusable(c, c.any(failures), name, action);
}

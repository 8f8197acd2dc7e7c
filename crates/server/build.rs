//! The console's files are embedded, and the compiler does not notice a new one by itself.

fn main() {
    println!("cargo:rerun-if-changed=../../ui");
}

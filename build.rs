//! On Linux, links the program at a fixed address.
//!
//! A hook is a new process for each tool call. To place the program anywhere else, the loader must first patch
//! some 90,000 pointers, most of them in Polars, which is a quarter of a hook's time.
//! The libraries, the stack and the heap are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap_or_default();
    let features = std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    if target.ends_with("-linux-gnu") && !features.contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

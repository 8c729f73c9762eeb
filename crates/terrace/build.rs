fn main() {
    // At a fixed address the command needs no relocation when it starts, which is a tenth of a small compile.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg-bin=terrace=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

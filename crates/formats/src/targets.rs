//! The data layout of a module, which follows from its triple when it is not spelled out.

use crate::ReadOptions;
use terrace_ir::{DataLayout, Module, Str};
use terrace_support::{Diagnostic, Result};

const X86_POINTERS: &str = "p270:32:32-p271:32:32-p272:64:64";

/// The whole layouts of the graphics targets. To an empty layout of theirs, LLVM adds a few parts when it reads
/// bitcode, and then takes those for all of it, so bitcode must spell them out.
pub(crate) fn graphics_layout(triple: &str) -> Option<String> {
    const VECTORS: &str = "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
    const AMD_POINTERS: &str = "p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32";
    Some(match triple.split('-').next()? {
        "amdgcn" => format!("e-m:e-{AMD_POINTERS}-{VECTORS}-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"),
        "r600" => format!("e-m:e-p:32:32-{VECTORS}-v2048:2048-n32:64-S32-A5-G1"),
        "spir64" | "spirv64" => format!("e-{VECTORS}-n8:16:32:64-G1"),
        "spir" | "spirv32" => format!("e-p:32:32-{VECTORS}-n8:16:32:64-G1"),
        "spirv" => format!("e-{VECTORS}-n8:16:32:64-G10"),
        _ => return None,
    })
}

/// The parts of each architecture's layout that decide sizes and alignments.
fn usual_layout(triple: &str) -> String {
    let architecture = triple.split('-').next().unwrap_or_default();
    if let Some(layout) = graphics_layout(triple) {
        return layout;
    }
    let is_apple = ["apple", "darwin", "macos", "ios"].iter().any(|name| triple.contains(name));
    let layout = match architecture {
        "x86_64" | "amd64" | "x86_64h" => {
            let pointer = if triple.ends_with("x32") { "p:32:32-" } else { "" };
            return format!("{pointer}{X86_POINTERS}-i64:64-i128:128-f80:128");
        }
        "i386" | "i486" | "i586" | "i686" => {
            let rest = if triple.contains("win32") || triple.contains("windows") {
                "i64:64-f80:128-a:0:32"
            } else if is_apple {
                "f64:32:64-f80:128"
            } else {
                "f64:32:64-f80:32"
            };
            return format!("p:32:32-{X86_POINTERS}-i128:128-{rest}");
        }
        "aarch64" | "arm64" | "arm64e" if is_apple || triple.contains("windows") => "i64:64-i128:128",
        "aarch64" | "arm64" | "mips64el" => "i8:8:32-i16:16:32-i64:64-i128:128",
        "riscv64" | "wasm64" | "loongarch64" | "powerpc64le" | "ppc64le" | "bpf" | "bpfel" => "i64:64-i128:128",
        "powerpc64" | "ppc64" | "sparcv9" | "sparc64" => "E-i64:64-i128:128",
        "riscv32" | "loongarch32" => "p:32:32-i64:64",
        "wasm32" => "p:32:32-p10:8:8-p20:8:8-i64:64-i128:128",
        "powerpc" | "ppc" => "E-p:32:32-i64:64",
        "mips" => "E-p:32:32-i8:8:32-i16:16:32-i64:64",
        "mipsel" => "p:32:32-i8:8:32-i16:16:32-i64:64",
        "mips64" => "E-i8:8:32-i16:16:32-i64:64-i128:128",
        "s390x" => "E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16",
        "nvptx64" => "p6:32:32-i64:64-i128:128-i256:256",
        "nvptx" => "p:32:32-i64:64-i128:128-i256:256",

        "hexagon" => "p:32:32-a:0-i64:64",
        "msp430" => "p:16:16-i32:16-i64:16-f32:16-f64:16-a:8",
        name if name.starts_with("arm") || name.starts_with("thumb") => {
            if is_apple {
                "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"
            } else {
                "p:32:32-i64:64-v128:64:128-a:0:32"
            }
        }
        _ => "",
    };
    layout.into()
}

/// Adds to a layout what LLVM has since added to that target's, as LLVM does when it reads bitcode.
pub(crate) fn upgrade_layout(module: &mut Module) {
    let (triple, text) =
        (String::from_utf8_lossy(module.str(module.triple)), String::from_utf8_lossy(module.str(module.layout_text)));
    let is = |names: &[&str]| names.iter().any(|name| triple.starts_with(name));
    let (is_x86, is_arm) = (is(&["x86_64", "i386", "i486", "i586", "i686"]), is(&["aarch64", "arm64"]));
    let mut parts: Vec<_> = text.split_terminator('-').collect();
    let place = |parts: &[&str], part| parts.iter().position(|&each| each == part);
    if (is_x86 || is_arm) && parts.len() > 2 && parts[1].starts_with("m:") && !text.contains(X86_POINTERS) {
        parts.insert(if parts[2] == "p:32:32" { 3 } else { 2 }, X86_POINTERS);
    }
    if !text.contains("i128:") {
        let leading = 1 + parts.iter().skip(1).take_while(|part| part.starts_with(['m', 'p', 'i'])).count();
        let after = match is_x86 {
            true => Some(leading).filter(|_| parts.first() == Some(&"e") && !triple.contains("iamcu")),
            false => {
                place(&parts, "i64:64").map(|index| index + 1).filter(|_| is(&["powerpc64", "ppc64", "sparc", "wasm"]))
            }
        };
        after.into_iter().for_each(|index| parts.insert(index, "i128:128"));
    }
    if let (true, Some(index)) =
        (is_x86 && !is(&["x86_64"]) && (triple.contains("msvc") || triple.ends_with("win32")), place(&parts, "f80:32"))
    {
        parts[index] = "f80:128";
    }
    if let (true, Some(index)) = (is(&["riscv64", "loongarch64"]), place(&parts, "n64")) {
        parts[index] = "n32:64";
    }
    parts.extend((is_arm && !text.contains("Fn32")).then_some("Fn32"));
    parts.extend((is(&["spir-", "spir64", "spirv32", "spirv64"]) && !text.contains('G')).then_some("G1"));
    if !text.is_empty() {
        module.layout_text = module.intern(parts.join("-").as_bytes());
    }
}

/// Works out `module.layout`. It must be called before the size of any type is asked for.
pub(crate) fn set_layout(module: &mut Module, options: ReadOptions) -> Result<()> {
    let default_triple = options.triple.or(options.default_triple);
    if let Some(triple) = options.triple {
        let architecture = |triple: &[u8]| triple.split(|&byte| byte == b'-').next().map(<[u8]>::to_vec);
        if module.triple != Str::EMPTY && architecture(module.str(module.triple)) != architecture(triple.as_bytes()) {
            module.layout_text = Str::EMPTY;
        }
        module.triple = Str::EMPTY;
    }
    if let (Str::EMPTY, Some(triple)) = (module.triple, default_triple) {
        module.triple = module.intern(triple.as_bytes());
    }
    if default_triple.is_some() {
        // Code is to be generated, and must follow today's ABI: older x86 layouts misalign i128.
        upgrade_layout(module);
    }
    let usual = usual_layout(&String::from_utf8_lossy(module.str(module.triple)));
    let given = String::from_utf8_lossy(module.str(module.layout_text)).into_owned();
    let text = if given.is_empty() { usual } else { given };
    module.layout = DataLayout::parse(&text)
        .map_err(|part| Diagnostic::invalid(format!("malformed part {part:?} in the data layout")))?;
    Ok(())
}

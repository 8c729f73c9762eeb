//! The file around the functions' bodies: names, prototypes and variables.

use crate::device::Device;
use crate::select::Body;
use crate::spaces::Space;
use std::fmt::Write;
use terrace_codegen::legalize::leaf_types;
use terrace_codegen::module::{Addresses, Image};
use terrace_ir::*;
use terrace_mc as mc;
use terrace_support::{Diagnostic, HashMap, HashSet, Result};

/// A name that only this module sees is respelled if PTX cannot take it.
pub fn name_of(module: &Module, id: GlobalId) -> Result<String> {
    let name = module.global_name(id);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_valid = name.iter().all(|&byte| is_plain(byte) || byte == b'$')
        && matches!(name, [b'a'..=b'z' | b'A'..=b'Z', ..] | [b'_', _, ..])
        && name != b"WARP_SZ";
    if is_valid {
        return Ok(String::from_utf8_lossy(name).into());
    }
    if !module.global(id).linkage.is_local() {
        return Err(Diagnostic::unsupported(format!("the name `{}` in PTX", name.escape_ascii())));
    }
    let spelled = |&byte: &u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("${byte:02x}") };
    Ok(if name.is_empty() {
        format!("$unnamed{}", id.0)
    } else {
        format!("$_{}", name.iter().map(spelled).collect::<String>())
    })
}

pub fn is_kernel(module: &Module, id: GlobalId) -> bool {
    module.global(id).as_function().is_some_and(|info| info.call_conv == CallConv::PTX_KERNEL)
}

/// How one argument or the result is passed.
#[derive(Clone, Copy)]
pub enum Parameter {
    Scalar { bits: u64 },
    Bytes { size: u64, align: Align },
}

impl Parameter {
    /// A device function takes a narrow integer in 32 bits.
    pub fn new(module: &Module, ty: Type, attrs: [&AttrSet; 2], is_for_kernel: bool) -> Self {
        let object = attrs.iter().find_map(|attrs| attrs.ty(Attr::ByVal));
        match object.or(ty.is_struct().then_some(ty)) {
            Some(object) => {
                let stated = attrs.iter().find_map(|attrs| attrs.align()).unwrap_or(Align::ONE);
                Self::Bytes { size: module.alloc_size(object).max(1), align: module.abi_align(object).max(stated) }
            }
            None => Self::Scalar {
                bits: (8 * module.store_size(ty)).max(if is_for_kernel || ty.is_float() { 8 } else { 32 }),
            },
        }
    }

    pub fn declare(self, name: &str) -> String {
        match self {
            Self::Scalar { bits } => format!(".param .b{bits} {name}"),
            Self::Bytes { size, align } => format!(".param .align {} .b8 {name}[{size}]", align.bytes()),
        }
    }
}

/// The type in which a function gives its result, once that is legal: one leaf, or a struct of them.
pub fn flat_result(module: &Module, ty: Type) -> Result<Type> {
    if ty.is_void() {
        return Ok(ty);
    }
    Ok(match leaf_types(module, &crate::lower::Lowering::default(), ty)?[..] {
        [] => Type::VOID,
        [only] => only,
        ref several => module.make_tuple(several),
    })
}

fn linkage_of(global: &Global) -> &'static str {
    match global.linkage {
        _ if global.is_declaration() => ".extern ",
        Linkage::External => ".visible ",
        linkage if linkage.is_local() => "",
        _ => ".weak ",
    }
}

/// A function's first lines. Its parameters are named after it, and numbered by their legal leaves.
pub fn prototype(module: &Module, id: GlobalId) -> Result<String> {
    let (global, name, is_kernel) = (module.global(id), name_of(module, id)?, is_kernel(module, id));
    let signature = module.function_type(global.value_type);
    if signature.variadic {
        return Err(Diagnostic::unsupported("variadic functions in PTX"));
    }
    let mut params = Vec::new();
    for (position, &ty) in signature.params.iter().enumerate() {
        let (leaves, attrs) = (
            leaf_types(module, &crate::lower::Lowering::default(), ty)?,
            module.attrs(global.attrs, AttrPlace::Param(position)),
        );
        if is_kernel && leaves[..] != [ty] {
            return Err(Diagnostic::unsupported(format!("a kernel's parameter of type `{ty}` that is not `byval`")));
        }
        for leaf in leaves {
            params.push(
                Parameter::new(module, leaf, [attrs; 2], is_kernel).declare(&format!("{name}_param_{}", params.len())),
            );
        }
    }
    let (result, none) = (flat_result(module, signature.result)?, module.attr_set(AttrSetId::EMPTY));
    let kind = match result.is_void() {
        true => if is_kernel { ".entry" } else { ".func" }.into(),
        false => format!(".func ({})", Parameter::new(module, result, [none; 2], false).declare("$result")),
    };
    Ok(format!("{}{kind} {name}({})", linkage_of(global), params.join(", ")))
}

/// The bounds that `__launch_bounds__` and its kin put on a kernel.
fn launch_bounds(module: &Module, id: GlobalId) -> Result<String> {
    let (attrs, mut text) = (module.attrs(module.global(id).attrs, AttrPlace::Function), String::new());
    for (key, directive) in
        [("maxntid", "maxntid"), ("reqntid", "reqntid"), ("minctasm", "minnctapersm"), ("maxnreg", "maxnreg")]
    {
        let Some(numbers) = attrs.text(module, &format!("nvvm.{key}")).map(String::from_utf8_lossy) else { continue };
        if !numbers.split(',').all(|number| number.trim().parse::<u32>().is_ok()) {
            return Err(Diagnostic::invalid(format!("`nvvm.{key}` must be a list of numbers")));
        }
        _ = write!(text, "\n.{directive} {numbers}");
    }
    if attrs.text(module, "nvvm.cluster_dim").is_some() {
        return Err(Diagnostic::unsupported("clusters of thread blocks"));
    }
    Ok(text)
}

/// A symbol's number is that of its global.
struct Numbers;

impl Addresses for Numbers {
    fn of_global(&self, global: GlobalId) -> mc::Value {
        mc::Value::of(mc::Symbol(global.0))
    }

    fn of_block(&self, function: GlobalId, _: u32) -> mc::Value {
        self.of_global(function)
    }
}

fn has_pointer_into_one_space(module: &Module, ty: Type) -> bool {
    let count = if ty.is_struct() { module.element_count(ty) } else { ty.is_array().into() };
    ty.scalar().is_ptr() && ty.address_space() != 0
        || (0..count)
            .filter_map(|index| module.element_type(ty, index))
            .any(|part| has_pointer_into_one_space(module, part))
}

/// Returns its line, and the globals that must be declared before it.
fn variable(module: &Module, id: GlobalId, initializer: Option<Value>) -> Result<(String, Vec<GlobalId>)> {
    let global = module.global(id);
    let space = Space::of_global(global).filter(|&space| space != Space::Local && global.thread_local.is_none());
    let space =
        space.ok_or_else(|| Diagnostic::unsupported("a variable that is thread-local, or in this address space"))?;
    let (size, mut align) =
        (module.alloc_size(global.value_type), global.align.unwrap_or(module.abi_align(global.value_type)));
    let image = initializer
        .filter(|&value| !module.is_undef_or_poison(value))
        .map(|value| Image::of(module, &Numbers, value))
        .transpose()?;
    if image.is_some() && space == Space::Shared {
        return Err(Diagnostic::invalid("a variable in shared memory cannot have an initial value"));
    }
    let (Image { mut bytes, addresses, .. }, mut needed) = (image.unwrap_or_default(), Vec::new());
    let (unit, items): (u64, Vec<String>) = if addresses.is_empty() {
        (1, bytes.iter().map(u8::to_string).collect())
    } else {
        (align, _) = (align.max(Align::of(8)), bytes.resize(size.next_multiple_of(8) as usize, 0));
        let mut words: Vec<String> =
            bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word).to_string()).collect();
        for (offset, size, value) in addresses {
            let is_word =
                offset.is_multiple_of(8) && size == 8 && !has_pointer_into_one_space(module, global.value_type);
            let (Some(mc::Target::Symbol(symbol)), None, true) = (value.plus, value.minus, is_word) else {
                return Err(Diagnostic::unsupported(
                    "an address in an initializer that is not a whole, aligned, generic pointer",
                ));
            };
            let target = *needed.push_mut(GlobalId(symbol.0));
            words[offset as usize / 8] = match module.global(target).as_variable() {
                Some(_) => format!("generic({})+{}", name_of(module, target)?, value.addend),
                None => name_of(module, target)?,
            };
        }
        (8, words)
    };
    let count =
        if size == 0 && global.is_declaration() { String::new() } else { size.div_ceil(unit).max(1).to_string() };
    let contents = if items.is_empty() { String::new() } else { format!(" = {{{}}}", items.join(", ")) };
    let (linkage, space, align, name) = (linkage_of(global), space.suffix(), align.bytes(), name_of(module, id)?);
    Ok((
        format!(
            "{linkage}{space} .align {align} .{} {name}[{count}]{contents};\n",
            if unit == 1 { "b8" } else { "u64" }
        ),
        needed,
    ))
}

pub fn write(module: &Module, device: &Device, bodies: &HashMap<GlobalId, Body>) -> Result<String> {
    let (major, minor, target) = (device.version / 10, device.version % 10, &device.name);
    let mut text = format!(
        "// Terrace {}\n.version {major}.{minor}\n.target {target}\n.address_size 64\n\n",
        env!("CARGO_PKG_VERSION")
    );
    let in_global = |id| move |error: Diagnostic| error.context(format_args!("in @{}", module.shown_name(id)));
    let (all, mut lines) = (module.globals(), HashMap::default());
    let mut used: HashSet<GlobalId> = bodies.values().flat_map(|body| &body.references).copied().collect();
    for &id in &all {
        let (global, name) = (module.global(id), module.global_name(id));
        match &global.kind {
            GlobalKind::Function(_) => {}
            GlobalKind::Variable(_) if matches!(name, b"llvm.used" | b"llvm.compiler.used") => {}
            GlobalKind::Variable(own) if !name.starts_with(b"llvm.") => {
                let line = variable(module, id, own.initializer).map_err(in_global(id))?;
                used.extend(&line.1);
                lines.insert(id, line);
            }
            _ => return Err(in_global(id)(Diagnostic::unsupported("aliases, constructors and destructors in PTX"))),
        }
    }
    for &id in all.iter().filter(|id| used.contains(id) && module.global(**id).as_function().is_some()) {
        _ = writeln!(text, "{};", prototype(module, id).map_err(in_global(id))?);
    }
    // A name must be declared before an initializer has it.
    let (mut work, mut open): (Vec<_>, _) = (all.iter().rev().map(|&id| (id, false)).collect(), HashSet::default());
    while let Some((id, is_ready)) = work.pop() {
        let Some((_, needed)) = lines.get(&id) else { continue };
        if is_ready {
            text.extend(lines.remove(&id).map(|line| line.0));
        } else if open.insert(id) {
            work.extend([(id, true)].into_iter().chain(needed.iter().map(|&other| (other, false))));
        } else {
            return Err(in_global(id)(Diagnostic::unsupported("variables whose initializers name each other, in PTX")));
        }
    }
    _ = writeln!(text, "{}", String::from_utf8_lossy(&module.inline_asm));
    for (&id, body) in all.iter().filter_map(|id| Some((id, bodies.get(id)?))) {
        let head =
            prototype(module, id).and_then(|head| Ok(head + &launch_bounds(module, id)?)).map_err(in_global(id))?;
        _ = writeln!(text, "{head}\n{{\n{}}}\n", body.text);
    }
    Ok(text)
}

//! What the C standard promises of its library's functions, written as attributes on their declarations.

use terrace_analysis::MemoryEffects;
use terrace_ir::*;

const READS_ARGUMENTS: u64 = MemoryEffects::ARGUMENTS & MemoryEffects::READS;
const HEAP: u64 = MemoryEffects::INACCESSIBLE | MemoryEffects::ERRNO & MemoryEffects::WRITES;
const SETS_ERRNO: u64 = MemoryEffects::ERRNO & MemoryEffects::WRITES;

/// A function's memory effects, and a letter for each parameter: `n` a number, `p` a pointer, `u` a pointer that is
/// used but not kept, and `r` one that is also only read.
fn description(name: &[u8]) -> Option<(u64, &'static str)> {
    Some(match name {
        b"strlen" => (READS_ARGUMENTS, "r"),
        b"strnlen" => (READS_ARGUMENTS, "rn"),
        b"strcmp" | b"strspn" | b"strcspn" => (READS_ARGUMENTS, "rr"),
        b"strncmp" | b"memcmp" | b"bcmp" => (READS_ARGUMENTS, "rrn"),
        b"strchr" | b"strrchr" => (READS_ARGUMENTS, "pn"),
        b"memchr" | b"memrchr" => (READS_ARGUMENTS, "pnn"),
        b"strstr" | b"strpbrk" => (READS_ARGUMENTS, "pr"),
        b"strcoll" | b"strcasecmp" => (MemoryEffects::READS, "rr"),
        b"strcpy" | b"stpcpy" | b"strcat" => (MemoryEffects::ARGUMENTS, "pr"),
        b"strncpy" | b"strncat" | b"memcpy" | b"memmove" => (MemoryEffects::ARGUMENTS, "prn"),
        b"memset" => (MemoryEffects::ARGUMENTS, "pnn"),
        b"malloc" => (HEAP, "n"),
        b"calloc" | b"aligned_alloc" => (HEAP, "nn"),
        b"realloc" => (HEAP | MemoryEffects::ARGUMENTS, "un"),
        b"free" => (HEAP | MemoryEffects::ARGUMENTS, "u"),
        b"frexp" | b"frexpf" | b"modf" | b"modff" => (MemoryEffects::ARGUMENTS, "nu"),
        b"puts" | b"printf" => (MemoryEffects::ALL, "r"),
        b"fputs" => (MemoryEffects::ALL, "ru"),
        b"fprintf" | b"sprintf" => (MemoryEffects::ALL, "ur"),
        b"snprintf" => (MemoryEffects::ALL, "unr"),
        b"fwrite" => (MemoryEffects::ALL, "rnnu"),
        b"fread" => (MemoryEffects::ALL, "unnu"),
        _ => match name.strip_suffix(b"f").unwrap_or(name) {
            b"sqrt" | b"sin" | b"cos" | b"tan" | b"asin" | b"acos" | b"atan" | b"sinh" | b"cosh" | b"tanh" => {
                (SETS_ERRNO, "n")
            }
            b"exp" | b"exp2" | b"expm1" | b"log" | b"log2" | b"log10" | b"log1p" | b"cbrt" => (SETS_ERRNO, "n"),
            b"pow" | b"atan2" | b"fmod" | b"hypot" | b"ldexp" => (SETS_ERRNO, "nn"),
            _ => return None,
        },
    })
}

/// Whether the module's functions were compiled with the library's meanings switched off, as by `-fno-builtin`.
fn is_freestanding(module: &Module, globals: &[GlobalId]) -> bool {
    let mut definitions = globals
        .iter()
        .map(|&id| module.global(id))
        .filter(|global| global.as_function().is_some_and(|info| info.defined));
    let mut checked = AttrSetId::EMPTY;
    definitions.any(|global| {
        let set = module.attr_list(global.attrs).function;
        std::mem::replace(&mut checked, set) != set && disables_builtins(module, module.attr_set(set))
    })
}

pub fn disables_builtins(module: &Module, attrs: &AttrSet) -> bool {
    attrs
        .all()
        .iter()
        .any(|attribute| matches!(*attribute, Attribute::Text(key, _) if module.str(key).starts_with(b"no-builtin")))
}

pub fn describe_library_functions(module: &mut Module) {
    let globals = module.globals();
    if is_freestanding(module, &globals) {
        return;
    }
    for id in globals {
        let global = module.global(id);
        let is_candidate = global.as_function().is_some_and(|info| !info.defined);
        let Some((memory, letters)) = is_candidate.then(|| description(module.global_name(id))).flatten() else {
            continue;
        };
        let (params, own) =
            (&module.function_type(global.value_type).params, module.attrs(global.attrs, AttrPlace::Function));
        let fits = params.len() == letters.len()
            && params.iter().zip(letters.chars()).all(|(ty, letter)| ty.is_ptr() == (letter != 'n'));
        if !fits || own.has(Attr::NoBuiltin) {
            continue;
        }
        let memory = memory & own.int(Attr::Memory).unwrap_or(MemoryEffects::ALL);
        let mut attrs = module.edit_attrs(global.attrs, AttrPlace::Function, |attributes| {
            if memory != MemoryEffects::ALL {
                attributes.extend([
                    Attribute::Int(Attr::Memory, memory),
                    Attribute::Flag(Attr::WillReturn),
                    Attribute::Flag(Attr::NoUnwind),
                ]);
            }
        });
        for (index, letter) in letters.chars().enumerate().filter(|(_, letter)| matches!(letter, 'u' | 'r')) {
            attrs = module.edit_attrs(attrs, AttrPlace::Param(index), |attributes| {
                attributes.push(Attribute::Int(Attr::Captures, 0));
                attributes.extend((letter == 'r').then_some(Attribute::Flag(Attr::ReadOnly)));
            });
        }
        module.global_mut(id).attrs = attrs;
    }
}

/// Whether `function` could be the library's own `memset` or `memcpy`, in which a call of those would never end.
pub fn may_be_library_fill(module: &Module, function: &Function) -> bool {
    matches!(module.global_name(function.id), b"memset" | b"memcpy" | b"memmove")
        || disables_builtins(module, function.attrs(module, AttrPlace::Function))
}

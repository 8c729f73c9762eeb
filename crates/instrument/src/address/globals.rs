//! Puts a red zone after each global variable, and tells the run-time library of them when the module is loaded.

use super::*;
use terrace_support::{HashMap, HashSet};

const LARGEST_RED_ZONE: u64 = 1 << 18;
/// Before any constructor of the program's own.
const PRIORITY: i64 = 1;

pub struct Globals {
    /// Without their red zones.
    sizes: HashMap<GlobalId, u64>,
    /// The constructors during which other modules' variables may not be set up yet.
    initializers: HashSet<GlobalId>,
    module_name: Value,
}

fn has_mark(global: &Global, mark: SanitizerMark) -> bool {
    global.as_variable().is_some_and(|variable| variable.sanitizer_marks >> mark as u8 & 1 != 0)
}

/// Not one that the linker may replace, or may join with its neighbours into an array.
fn can_be_guarded(module: &Module, id: GlobalId) -> bool {
    let global = module.global(id);
    global.as_variable().is_some_and(|variable| variable.initializer.is_some())
        && global.linkage.is_exact()
        && (global.thread_local, global.section, global.comdat, global.address_space) == (None, None, None, 0)
        && global.align.is_none_or(|align| align.bytes() <= RED_ZONE)
        && !has_mark(global, SanitizerMark::NoAddress)
        && !["llvm.", "__llvm", "__prof"].iter().any(|start| module.global_name(id).starts_with(start.as_bytes()))
}

/// About a quarter of the size, and so that the two end on a multiple of 32.
fn red_zone_after(size: u64) -> u64 {
    let least = if size <= RED_ZONE / 2 {
        RED_ZONE / 2
    } else {
        (size / 4 / RED_ZONE * RED_ZONE).clamp(RED_ZONE, LARGEST_RED_ZONE)
    };
    (size + least).next_multiple_of(RED_ZONE) - size
}

impl Globals {
    pub fn guard(module: &mut Module) -> Self {
        let guarded: Vec<GlobalId> = module.globals().into_iter().filter(|&id| can_be_guarded(module, id)).collect();
        let sizes: HashMap<_, _> =
            guarded.iter().map(|&id| (id, module.alloc_size(module.global(id).value_type))).collect();
        let module_name = runtime::string(module, module.str(module.source_filename));
        let is_dynamic = guarded.iter().any(|&id| has_mark(module.global(id), SanitizerMark::DynamicInit));
        let initializers = module
            .listed("llvm.global_ctors")
            .into_iter()
            .filter(|&entry| {
                is_dynamic && module.element(entry, 0).and_then(|first| module.as_i64(first)) > Some(PRIORITY)
            })
            .filter_map(|entry| module.element(entry, 1)?.as_global())
            .collect();

        let records: Vec<Value> = guarded.iter().map(|&id| add_red_zone(module, id, sizes[&id], module_name)).collect();
        let args = records.first().map(|&first| {
            let table = module.aggregate(module.make_array(module.type_of(first), records.len() as u64), &records);
            [
                runtime::variable(module, b"asan.globals", Linkage::Private, table, false),
                module.int(Type::I64, records.len() as i64),
            ]
        });
        runtime::add_structor(module, "llvm.global_ctors", "asan.module_ctor", PRIORITY, |b| {
            runtime::call(b, "__asan_init", &[]);
            runtime::call(b, "__asan_version_mismatch_check_v8", &[]);
            args.iter().for_each(|args| _ = runtime::call(b, "__asan_register_globals", args));
        });
        if let Some(args) = args {
            runtime::add_structor(module, "llvm.global_dtors", "asan.module_dtor", PRIORITY, |b| {
                runtime::call(b, "__asan_unregister_globals", &args);
            });
        }
        Self { sizes, initializers, module_name }
    }

    /// The size of a variable that may be used at any time.
    pub fn usable_size(&self, b: &Builder, id: GlobalId) -> Option<u64> {
        let size =
            self.sizes.get(&id).copied().or_else(|| terrace_analysis::object_size(b.module, b.function, id.into()));
        size.filter(|_| !has_mark(b.module.global(id), SanitizerMark::DynamicInit))
    }

    /// Has the library poison what other modules have yet to initialize, while this function runs.
    pub fn watch_initializer(&self, b: &mut Builder) {
        if !self.initializers.contains(&b.function.id) {
            return;
        }
        crate::move_to_prologue(b);
        runtime::call(b, "__asan_before_dynamic_init", &[self.module_name]);
        for exit in b.function.all_insts().filter(|&inst| b.function.opcode(inst) == Opcode::Ret).collect::<Vec<_>>() {
            b.move_before(crate::tail_call_before(b.function, exit).unwrap_or(exit));
            runtime::call(b, "__asan_after_dynamic_init", &[]);
        }
    }
}

/// Returns the variable's record for the run-time library.
fn add_red_zone(module: &mut Module, id: GlobalId, size: u64, module_name: Value) -> Value {
    let (old, name, zone) = (module.global(id).clone(), module.global_name(id).to_vec(), red_zone_after(size));
    let parts = [
        old.as_variable().and_then(|variable| variable.initializer).expect("a definition"),
        module.zero(module.make_array(Type::I8, zone)),
    ];
    let padded = module.aggregate(module.make_tuple(&parts.map(|part| module.type_of(part))), &parts);
    module.set_initializer(id, padded);
    // The linker must not merge it with an equal constant.
    (module.global_mut(id).align, module.global_mut(id).unnamed_addr) = (Some(Align::of(RED_ZONE)), UnnamedAddr::None);

    let word = |value: u64| module.int(Type::I64, value as i64);
    let (mut address, mut indicator) =
        (id.into(), module.expr(Op::new(Opcode::IntToPtr, Type::PTR), &[word(u64::MAX)]));
    if !old.linkage.is_local() {
        // Another module's definition may take the name. The red zone is this one's, and a shared byte shows the clash.
        let (ty, own) = (module.type_of(padded), GlobalKind::Alias(address));
        let make = |name| Global { linkage: Linkage::Private, dso_local: true, ..Global::new(name, ty, own) };
        address = module.get_or_add_global(&[b"asan.own.", &name[..]].concat(), make).into();
        indicator = runtime::variable(
            module,
            &[b"__odr_asan_gen_", &name[..]].concat(),
            old.linkage,
            module.zero(Type::I8),
            false,
        );
    }
    let is_dynamic = word(has_mark(&old, SanitizerMark::DynamicInit).into());
    let fields = [
        address,
        word(size),
        word(size + zone),
        runtime::string(module, &name),
        module_name,
        is_dynamic,
        word(0),
        indicator,
    ];
    let record = module.aggregate(module.make_tuple(&fields.map(|field| module.type_of(field))), &fields);
    indicator.as_global().into_iter().for_each(|byte| module.global_mut(byte).visibility = old.visibility);
    record
}

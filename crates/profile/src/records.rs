//! The variables that compiler-rt's profile library looks for, in version 10 of its raw format.
//!
//! Each kind has a section, whose bounds the linker gives to the library. A function that several files define has a
//! record in each, and `llvm-profdata` adds those up.

use crate::sites::Sites;
use terrace_ir::*;

const VERSION_NAME: &str = "__llvm_profile_raw_version";
/// With the flag that says that the counters are of IR, not of source.
const VERSION: u64 = 10 | 1 << 56;
/// The library keeps the values of all sites in one pool of nodes. Most sites never run, but in a small file all may.
const NODES_PER_SITE: u64 = 3;
const MAX_VALUES_AT_SITE: u64 = 24;
const SMALL_POOL: u64 = 512;

#[derive(Default)]
pub struct Records {
    names: Vec<Vec<u8>>,
    kept: Vec<Value>,
    value_sites: u64,
}

/// Adds a private variable, under another name if need be.
fn variable(module: &mut Module, name: &[u8], section: &str, value: Value) -> GlobalId {
    let name = (0..)
        .map(|number| [name, format!(".{number}").as_bytes()].concat())
        .find(|name| module.find_global(name).is_none());
    let sanitizer_marks = 1 << SanitizerMark::NoAddress as u8;
    let kind = GlobalKind::Variable(Variable { initializer: Some(value), sanitizer_marks, ..Variable::default() });
    let plain = Global::new(module.intern(&name.expect("a free name")), module.type_of(value), kind);
    let section = Some(module.intern(section.as_bytes()));
    // Padding between the files' names would be taken for more of them.
    let align =
        Some(if module.element_type(plain.value_type, 0) == Some(Type::I8) { Align::ONE } else { Align::of(8) });
    module.add_global(Global { linkage: Linkage::Private, dso_local: true, section, align, ..plain })
}

fn zeroed_words(module: &Module, count: u64) -> Value {
    module.zero(module.make_array(Type::I64, count))
}

fn bytes(module: &Module, bytes: Vec<u8>) -> Value {
    module.data(module.make_array(Type::I8, bytes.len() as u64), bytes.into())
}

/// Overrides the library's weak default, once for each program or shared library.
fn setting(module: &mut Module, name: &str, value: Value) {
    let kind = GlobalKind::Variable(Variable { initializer: Some(value), constant: true, ..Variable::default() });
    let plain = Global::new(module.intern(name.as_bytes()), module.type_of(value), kind);
    let comdat = Some(module.comdats.push(Comdat { name: plain.name, selection: ComdatSelection::Any }));
    module.try_add_global(Global { visibility: Visibility::Hidden, dso_local: true, comdat, ..plain });
}

impl Records {
    pub fn are_in(module: &Module) -> bool {
        module.find_global(VERSION_NAME.as_bytes()).is_some()
    }

    /// Gives a function its counters and its record, and returns the addresses of both.
    pub fn add(&mut self, module: &mut Module, id: GlobalId, sites: &Sites, is_address_taken: bool) -> (Value, Value) {
        let (name, symbol) = (crate::name_of(module, id), module.global_name(id).to_vec());
        let mut add = |prefix: &str, section, count: usize| {
            let zeros = zeroed_words(module, count as u64);
            Value::from(variable(module, &[prefix.as_bytes(), &symbol].concat(), section, zeros))
        };
        let counters = add("__profc_", "__llvm_prf_cnts", sites.counters());
        let value_sites = sites.values[0].len() + sites.values[1].len();
        let lists = (value_sites > 0).then(|| add("__profvp_", "__llvm_prf_vals", value_sites));
        let record = add("__profd_", "__llvm_prf_data", 8).as_global().expect("a variable");

        // The address gives indirect callees their names. It must not be of code that the linker may drop or never see.
        let global = module.global(id);
        let may_be_callee = match global.linkage {
            Linkage::AvailableExternally => false,
            linkage if linkage.is_local() => is_address_taken && global.comdat.is_none(),
            linkage => is_address_taken || !linkage.is_discardable(),
        };
        let (null, int) = (module.zero(Type::PTR), |ty, number: u64| module.uint(ty, number.into()));
        let as_int = |pointer: Value| module.expr(Op::new(Opcode::PtrToInt, Type::I64), &[pointer]);
        let site_counts = [sites.values[0].len(), sites.values[1].len(), 0].map(|count| int(Type::I16, count as u64));
        let fields = [
            int(Type::I64, crate::digest(&name)),
            int(Type::I64, sites.hash),
            module.expr(Op::new(Opcode::Sub, Type::I64), &[as_int(counters), as_int(record.into())]),
            // The place of a bitmap, and at the end its size: those are for coverage.
            int(Type::I64, 0),
            if may_be_callee { id.into() } else { null },
            lists.unwrap_or(null),
            int(Type::I32, sites.counters() as u64),
            module.aggregate(module.make_array(Type::I16, 3), &site_counts),
            int(Type::I32, 0),
        ];
        let ty = module.make_tuple(&fields.map(|field| module.type_of(field)));
        module.set_initializer(record, module.aggregate(ty, &fields));
        self.names.push(name);
        self.kept.push(record.into());
        self.value_sites += value_sites as u64;
        (counters, record.into())
    }

    pub fn finish(mut self, module: &mut Module, file: Option<&[u8]>) {
        setting(module, VERSION_NAME, module.uint(Type::I64, VERSION.into()));
        if let Some(file) = file {
            setting(module, "__llvm_profile_filename", bytes(module, [file, b"\0"].concat()));
        }
        if self.names.is_empty() {
            return;
        }
        // Their length as a LEB128 number, a compressed length of 0, and the names.
        let (names, mut table) = (self.names.join(&1), Vec::new());
        gimli::leb128::write::unsigned(&mut table, names.len() as u64).expect("a vector accepts any write");
        let table = bytes(module, [table, vec![0], names].concat());
        self.kept.push(variable(module, b"__llvm_prf_nm", "__llvm_prf_names", table).into());
        if self.value_sites > 0 {
            let nodes =
                (self.value_sites * NODES_PER_SITE).max((self.value_sites * MAX_VALUES_AT_SITE).min(SMALL_POOL));
            let pool = zeroed_words(module, 3 * nodes);
            self.kept.push(variable(module, b"__llvm_prf_vnodes", "__llvm_prf_vnds", pool).into());
        }
        // This draws in the part of the library that writes the file at exit.
        let hook = module.get_or_add_global(b"__llvm_profile_runtime", |name| Global {
            visibility: Visibility::Hidden,
            dso_local: true,
            ..Global::new(name, Type::I32, GlobalKind::Variable(Variable::default()))
        });
        self.kept.push(variable(module, b"__llvm_profile_runtime_user", ".data.rel.ro", hook.into()).into());
        module.append_to_list("llvm.used", &self.kept);
    }
}

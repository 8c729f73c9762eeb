//! Turns the lines in `table/` into static tables. `table/README.md` describes their format.

mod expand;
mod operands;

use expand::{Expanded, Table};
use std::collections::{BTreeSet, HashMap};
use std::fmt::{Debug, Write};
use std::{env, fs, path::Path};
use terrace_x86_row::{MnemonicInfo, Name, Role, Row, Scheme, Spelling, flag, kind};

fn main() {
    println!("cargo::rerun-if-changed=table");
    let mut table = Table::default();
    for file in ["general", "x87", "vector", "avx512"] {
        let text = fs::read_to_string(format!("table/{file}.txt")).expect("the table is readable");
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).for_each(|line| table.add_line(line));
    }
    let out = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("table.rs");
    fs::write(out, generate(table)).expect("the output directory is writable");
}

#[derive(Default)]
struct Names {
    text: String,
    known: HashMap<String, Name>,
}

impl Names {
    fn add(&mut self, name: &str) -> Name {
        *self.known.entry(name.into()).or_insert_with(|| {
            self.text.push_str(name);
            Name((self.text.len() - name.len()).try_into().expect("the names fit in 64 KiB"), name.len() as u8)
        })
    }
}

fn generate(mut table: Table) -> String {
    let mut names = Names::default();
    let (mut rows, mut infos, mut spellings) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut out = String::from("impl Mnemonic {\n");
    let number_of: HashMap<_, _> = table.mnemonics.iter().map(|entry| entry.0.clone()).zip(0u16..).collect();
    for ((name, family), number) in table.mnemonics.iter_mut().zip(0u16..) {
        writeln!(out, "    pub const {}: Self = Self({number});", name.to_uppercase()).unwrap();
        family.sort_by_key(|expanded| shortest_length(&expanded.row));
        mark_family(family);
        let is_sse = family.iter().any(|expanded| expanded.row.scheme == Scheme::Legacy && expanded.is_vector);
        infos.push(MnemonicInfo {
            name: names.add(name),
            first_row: rows.len() as u16,
            row_count: family.len() as u8,
            flags: family.iter().fold(0, |flags, expanded| flags | expanded.row.flags),
            vex_twin: number_of.get(&format!("v{name}")).copied().filter(|_| is_sse),
        });
        let aliases = table.aliases.iter().filter(|alias| alias.1 == *name).map(|alias| &alias.0);
        for written in aliases.chain([&*name]) {
            // Intel's spelling sorts last, so that AT&T syntax tries it only when nothing else fits.
            spellings.insert((written.clone(), true, number, None, 0));
            for Expanded { row, att_name, .. } in &*family {
                let base = if att_name == name { written } else { att_name };
                for suffix in [0, row.suffix] {
                    let text = format!("{base}{}", terrace_x86_row::suffix_text(&suffix));
                    spellings.insert((text, false, number, Some(att_name.clone()), suffix));
                }
            }
        }
        rows.extend(family.iter().map(|expanded| Row { att_name: names.add(&expanded.att_name), ..expanded.row }));
    }
    out.push_str("}\n");
    let spellings = spellings.into_iter().map(|(text, _, mnemonic, att_name, suffix)| Spelling {
        text: names.add(&text),
        mnemonic,
        att_name: att_name.map(|name| names.add(&name)),
        suffix,
    });
    write_static(&mut out, "SPELLINGS", "Spelling", &spellings.collect::<Vec<_>>());
    write_static(&mut out, "ROWS", "Row", &rows);
    write_static(&mut out, "MNEMONICS", "MnemonicInfo", &infos);
    writeln!(out, "static NAMES: &str = {:?};", names.text).unwrap();
    out
}

fn write_static(out: &mut String, name: &str, element: &str, items: &[impl Debug]) {
    writeln!(out, "static {name}: [{element}; {}] = [", items.len()).unwrap();
    items.iter().for_each(|item| writeln!(out, "    {item:?},").unwrap());
    out.push_str("];\n");
}

fn shortest_length(row: &Row) -> u8 {
    let operand_bytes = row.roles.iter().map(|role| match *role {
        Role::Rm | Role::InImmediate => 1,
        Role::Immediate(size) | Role::SignedImmediate(size) | Role::Relative(size) => size,
        _ => 0,
    });
    // Prefixes for the operand size are left out: rows that differ in it never compete.
    operand_bytes.sum::<u8>() + if row.scheme == Scheme::Evex { 16 } else { 0 }
}

/// Sets the flags that depend on the other rows of the mnemonic.
fn mark_family(family: &mut [Expanded]) {
    let rows: Vec<Row> = family.iter().map(|expanded| expanded.row).collect();
    for Expanded { row, .. } in family {
        if row.scheme == Scheme::Evex
            && rows.iter().any(|other| other.scheme == Scheme::Vex && !other.has(flag::VEX_ON_DEMAND))
        {
            row.flags |= flag::EVEX_ON_DEMAND;
        }
        let overlap = |(a, b): (&u64, &u64)| {
            [*a, kind::MEMORY, kind::IMMEDIATE].iter().any(|class| a & class != 0 && b & class != 0)
        };
        let confusable = |other: &Row| {
            other.memory_size != 0
                && other.memory_size != row.memory_size
                && row.accepts.iter().zip(&other.accepts).all(overlap)
        };
        if !row.has(flag::SUFFIX_ALWAYS) && rows.iter().any(confusable) {
            row.flags |= flag::SUFFIX_FOR_MEMORY;
        }
    }
}

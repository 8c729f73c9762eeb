//! Lays an object's sections out in memory and applies its relocations.

use crate::symbols::Resolver;
use crate::thread_local::Template;
use object::elf::*;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolSection};
use terrace_support::{Diagnostic, HashMap, Result};

const PAGE: usize = 4096;
/// Each symbol has a slot: a jump through its address, that address, and the two words that name a thread-local.
const SLOT: usize = 32;
const JUMP_THROUGH_NEXT_WORD: [u8; 8] = [0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC];
const JUMP_LENGTH: usize = 6;

pub struct Image {
    pub exports: HashMap<String, usize>,
    /// Both in the order of their priorities.
    pub constructors: Vec<usize>,
    pub destructors: Vec<usize>,
    /// Each ifunc's resolver, and the address of the word that its slot jumps through.
    pub ifuncs: Vec<(usize, usize)>,
}

/// Tells the system's unwinder, which is the one that C++'s library throws with, about a table of frames.
///
/// # Safety
///
/// The table must be well formed, and must last.
unsafe fn register_frames(table: usize) {
    // SAFETY: the library is the system's own, and the function has this type.
    unsafe {
        let library = libc::dlopen(c"libgcc_s.so.1".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        let register: Option<unsafe extern "C" fn(usize)> =
            std::mem::transmute(libc::dlsym(library, c"__register_frame".as_ptr()));
        register.inspect(|register| register(table));
    }
}

fn malformed(error: object::Error) -> Diagnostic {
    Diagnostic::invalid(format!("cannot load the object: {error}"))
}

fn system_error() -> Diagnostic {
    Diagnostic::invalid(format!("cannot get memory for the program: {}", std::io::Error::last_os_error()))
}

pub fn load(bytes: &[u8], resolver: &mut Resolver) -> Result<Image> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(malformed)?;
    let has = |section: &object::read::elf::ElfSection64<LittleEndian>, flag: u32| {
        section.elf_section_header().sh_flags(LittleEndian) & u64::from(flag) != 0
    };
    let sections: Vec<_> = file.sections().filter(|section| has(section, SHF_ALLOC)).collect();

    // The slots and the code come first, then the thread-local template, then the other data.
    let (mut size, mut align, mut ends) = ((file.symbols().count() + 2) * SLOT, PAGE, [0; 3]);
    let mut offsets = HashMap::default();
    for (group, end) in ends.iter_mut().enumerate() {
        for section in sections.iter().filter(|section| {
            group
                == if has(section, SHF_EXECINSTR) {
                    0
                } else if has(section, SHF_TLS) {
                    1
                } else {
                    2
                }
        }) {
            align = align.max(section.align() as usize);
            size = size.next_multiple_of(section.align().max(1) as usize);
            offsets.insert(section.index(), size);
            // A zero word ends the list of unwind entries.
            size += section.size() as usize + 4;
        }
        *end = size;
        size = size.next_multiple_of(align);
    }
    let targets = size;
    size += 8 * file.symbols().filter(|symbol| symbol.elf_symbol().st_type() == STT_GNU_IFUNC).count();
    let mut commons = HashMap::default();
    for symbol in file.symbols().filter(|symbol| symbol.is_common()) {
        size = size.next_multiple_of(symbol.elf_symbol().st_value.get(LittleEndian).max(1) as usize);
        commons.insert(symbol.index(), size);
        size += symbol.size() as usize;
    }
    // SAFETY: a new anonymous mapping overlaps nothing, and is never unmapped.
    let memory = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = libc::mmap(std::ptr::null_mut(), size + align, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        if start == libc::MAP_FAILED {
            return Err(system_error());
        }
        std::slice::from_raw_parts_mut((start as usize).next_multiple_of(align) as *mut u8, size)
    };
    let base = memory.as_ptr() as usize;
    for section in &sections {
        let data = section.data().map_err(malformed)?;
        memory[offsets[&section.index()]..][..data.len()].copy_from_slice(data);
    }
    let first_local = sections
        .iter()
        .filter(|section| has(section, SHF_TLS))
        .map(|section| offsets[&section.index()])
        .min()
        .unwrap_or(ends[1])
        / PAGE
        * PAGE;
    let template: &Template =
        Box::leak(Box::new(Template { start: base + first_local, size: ends[1] - first_local, align }));

    let (mut exports, mut addresses, mut ifuncs) = (HashMap::default(), HashMap::default(), Vec::new());
    memory[16..24].copy_from_slice(&(std::ptr::from_ref(template) as usize).to_le_bytes());
    for symbol in file.symbols() {
        let name = symbol.name().map_err(malformed)?;
        let mut address = match symbol.section() {
            SymbolSection::Section(section) => {
                offsets.get(&section).map_or(0, |offset| base + offset + symbol.address() as usize)
            }
            SymbolSection::Common => base + commons[&symbol.index()],

            SymbolSection::Undefined if name == "_GLOBAL_OFFSET_TABLE_" => base,
            SymbolSection::Undefined => match resolver.find(name) {
                None if !symbol.is_weak() => {
                    return Err(Diagnostic::invalid(format!(
                        "`{name}` is not defined; name its library with --shared-libs"
                    )));
                }
                found => found.unwrap_or(0),
            },
            _ => symbol.address() as usize,
        };
        let mut words = [
            usize::from_le_bytes(JUMP_THROUGH_NEXT_WORD),
            address,
            std::ptr::from_ref(template) as usize,
            address.wrapping_sub(template.start),
        ];
        match symbol.elf_symbol().st_type() {
            STT_TLS if symbol.is_undefined() => {
                (words[2], words[3]) = (0, std::ffi::CString::new(name).unwrap_or_default().into_raw() as usize)
            }
            // The slot stands for the function, and jumps through a word that can still be written.
            STT_GNU_IFUNC => {
                let target = targets + 8 * ifuncs.len();
                ifuncs.push((address, base + target));
                address = base + symbol.index().0 * SLOT;
                let distance = base + target - (address + JUMP_LENGTH);
                (words[0], words[1]) = (words[0] & !(0xFFFF_FFFF << 16) | distance << 16, address);
            }
            _ => {}
        }
        memory[symbol.index().0 * SLOT..][..SLOT].copy_from_slice(words.map(usize::to_le_bytes).as_flattened());
        addresses.insert(symbol.index(), (address, symbol.is_undefined()));
        exports.extend((symbol.is_global() && !symbol.is_undefined()).then(|| (name.to_string(), address)));
    }

    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let (offset, (address, is_external), slot) =
                (offsets[&section.index()] + offset as usize, addresses[&symbol], base + symbol.0 * SLOT);
            let place = base + offset;
            let (value, width) = match r_type {
                R_X86_64_64 => (address, 8),
                R_X86_64_PC64 => (address.wrapping_sub(place), 8),
                R_X86_64_PLT32 if is_external => (slot.wrapping_sub(place), 4),
                R_X86_64_PC32 | R_X86_64_PLT32 => (address.wrapping_sub(place), 4),
                R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => ((slot + 8).wrapping_sub(place), 4),
                R_X86_64_TLSGD => ((slot + 16).wrapping_sub(place), 4),
                R_X86_64_TLSLD => ((base + 16).wrapping_sub(place), 4),
                R_X86_64_DTPOFF32 => (address.wrapping_sub(template.start), 4),
                _ => return Err(Diagnostic::unsupported(format!("running code with relocations of type {r_type}"))),
            };
            let value = (value as i64).wrapping_add(relocation.addend());
            if width == 4 && i32::try_from(value).is_err() {
                return Err(Diagnostic::unsupported("running code that is more than 2 GB from its data"));
            }
            memory[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
    }

    let [constructors, destructors] = [".init_array", ".fini_array"].map(|prefix| {
        let priority = |name: &str| {
            name.strip_prefix(prefix).map(|suffix| suffix.trim_start_matches('.').parse().unwrap_or(u32::MAX))
        };
        let mut lists: Vec<_> = sections
            .iter()
            .filter_map(|section| {
                Some((priority(section.name().ok()?)?, offsets[&section.index()], section.size() as usize))
            })
            .collect();
        lists.sort();
        lists
            .into_iter()
            .flat_map(|(_, offset, size)| {
                memory[offset..][..size].as_chunks().0.iter().map(|&word| usize::from_le_bytes(word))
            })
            .collect()
    });
    // SAFETY: the code is complete and no longer written, and the unwind entries are the compiler's own.
    unsafe {
        if libc::mprotect(base as *mut _, ends[0].next_multiple_of(PAGE), libc::PROT_READ | libc::PROT_EXEC) != 0 {
            return Err(system_error());
        }
        file.section_by_name(".eh_frame").inspect(|frames| register_frames(base + offsets[&frames.index()]));
    }
    Ok(Image { exports, constructors, destructors, ifuncs })
}

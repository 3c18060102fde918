/* What the probes and user space share about CPython. */
#pragma once

#include <linux/types.h>

#define MAX_PYTHON_FRAMES 256
#define MAX_PYTHON_NAME	  512 /* in bytes, as are the next two */
#define MAX_PYTHON_FILE	  2048
#define MAX_PYTHON_LINES  (128 * 1024)
#define PYTHON_NO_FIELD	  0xffff

/* Where the fields that are read lie in one version's structures. */
struct python_layout {
	__u16 minor;
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame; /* or the _PyCFrame that holds it */
	__u16 cframe_frame; /* 3.11 and 3.12 */
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction; /* an index; since 3.11, a pointer */
	__u16 frame_is_entry;	 /* 3.11 */
	__u16 frame_owner;	 /* since 3.11 */
	__u16 code_name;
	__u16 code_file;
	__u16 code_lines;
	__u16 code_first_line;
	__u16 code_first_traceable; /* since 3.11 */
	__u16 code_instructions;    /* since 3.11 */
	__u16 ascii_text;
	__u16 compact_text;
};

/* These are the same in every version. */
enum python_constant {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_SIZE = 16, /* of bytes, and the length of a string */
	PYTHON_BYTES_DATA = 32,
	PYTHON_STRING_STATE = 32,
	PYTHON_TYPE_BASIC_SIZE = 32,
	PYTHON_TYPE_DESTRUCTOR = 48,
	PYTHON_OWNED_BY_GENERATOR = 1,
	PYTHON_OWNED_BY_C_STACK = 3, /* since 3.12 */
};

/* A process's interpreter. */
struct python_process {
	__u64 epoch; /* 0: there is none. No two are alike; a new one forgets every code object. */
	__u64 runtime;
	__u64 code_destructor;
	struct python_layout layout;
};

enum python_frame_flag {
	PYTHON_FRAME_ENTRY = 1 << 0, /* the outermost of one native call of the interpreter */
	PYTHON_FRAME_GENERATOR = 1 << 1,
};

struct python_frame {
	__u64 code;	   /* an id that a code record has defined; 0 for a mere marker */
	__s32 instruction; /* in bytes; negative before the first */
	__u32 flags;	   /* enum python_frame_flag */
};

struct python_part {
	__u32 size;  /* in bytes */
	__u32 width; /* of a character; 0 if the part could not be read */
};

/* Code objects that agree in all this have one id. */
struct python_code {
	__u64 id;
	__u32 minor;
	__s32 first_line;
	__s32 first_traceable;
	__u32 reserved;
	struct python_part name, file, lines;
};

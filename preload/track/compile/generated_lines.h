/* Copies Inductor's own table of which source line each line of its generated code comes from. */
#pragma once

/* Writes the files that are new. Call it after a compile, inside the recorder, with the GIL. */
void generated_lines_write(void);

void generated_lines_reset_after_fork(void);

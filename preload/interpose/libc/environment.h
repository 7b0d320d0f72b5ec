/* Follows the few environment variables that format/trace_settings.h lists, and no others. */
#pragma once

/* Notes those that the process inherited. Inside the recorder, as the process starts. */
void environment_note_inherited(void);

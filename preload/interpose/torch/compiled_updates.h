/* Finds the optimizer calls that torch.compile hides: Dynamo drops the range around them. What is
 * left is that they write to parameters. */
#pragma once

/* For a tensor that is written in place, outside backward passes and optimizer ranges. Any thread,
 * inside the recorder. */
void compiled_updates_note_write(void *const *tensor);

// What tinygrad calls. It must be the first function of the compiled file, so every other one is static.
__attribute__((min_vector_width(512))) void ENTRY(PARAMETERS, WorkQueue *given) {
  WorkQueue *queue = THREADED ? given : 0;  // only a threaded kernel is passed one
  Worker worker = {queue, join(queue), 0, 0, 0};
  kernel(&worker, ARGUMENTS);
}

/* Loads the SavedModels that it is given through TensorFlow's C library, with no Python, and then
 * runs each on a batch of 8192. */

#include <unistd.h>

#include "tensorflow/c/c_api.h"

int main(int argc, char** argv) {
  const char* tag = "serve";
  const int64_t shape[] = {8192, 16};
  TF_Status* status = TF_NewStatus();
  TF_Graph* graphs[argc];
  TF_Session* sessions[argc];
  for (int i = 1; i < argc; ++i) {
    graphs[i] = TF_NewGraph();
    sessions[i] = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[i], &tag, 1,
                                               graphs[i], NULL, status);
    if (TF_GetCode(status) != TF_OK) return 1;
  }
  TF_Tensor* batch = TF_AllocateTensor(TF_FLOAT, shape, 2, shape[0] * shape[1] * sizeof(float));
  for (int i = 1; i < argc; ++i) {
    const TF_Output input = {TF_GraphOperationByName(graphs[i], "serving_default_features"), 0};
    const TF_Output output = {TF_GraphOperationByName(graphs[i], "StatefulPartitionedCall"), 0};
    TF_Tensor* score = NULL;
    TF_SessionRun(sessions[i], NULL, &input, &batch, 1, &output, &score, 1, NULL, 0, NULL, status);
    if (TF_GetCode(status) != TF_OK) return 2;
  }
  _exit(0);
}

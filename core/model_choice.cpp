#include "core/model_choice.h"

#include "base/ranges.h"
#include "core/engine.h"
#include "core/gguf_names.h"

namespace nightbench {

std::vector<std::string> model_mapping_keys() {
  std::set<std::string> keys = {"default"};
  for (const EngineDescriptor& engine : engines()) {
    keys.insert(engine.name);
    if (const Parameter* tool = engine.find_parameter(engine.tool_parameter))
      keys.insert(tool->choices.begin(), tool->choices.end());
  }
  return {keys.begin(), keys.end()};
}

Value as_model_value(const ModelsByEngine& models) {
  Value::List list;
  for (const auto& [key, model] : models) list.insert(list.end(), {key, model});
  return list;
}

ModelsByEngine models_by_engine(const Params& written) {
  ModelsByEngine models;
  const auto model = written.find("model");
  if (model == written.end() || !model->second.is_list()) return models;
  const Value::List& list = model->second.list();
  for (size_t at = 0; at + 1 < list.size(); at += 2) models[list[at].text()] = list[at + 1].text();
  return models;
}

void choose_model_and_engine(Params& written) {
  if (const ModelsByEngine models = models_by_engine(written); !models.empty()) {
    const EngineDescriptor& engine = engine_of(written);
    written.erase("model");
    for (const std::string& key :
         {lowercase(spelled(written, engine.tool_parameter)), engine.name, std::string("default")}) {
      if (models.contains(key)) written.try_emplace("model", models.at(key));
    }
  }
  const auto model = written.find("model");
  if (model != written.end() && !written.contains("engine") && names_gguf(model->second.text()))
    written["engine"] = engines_loading(ModelKind::gguf_file).front();
}

}  // namespace nightbench

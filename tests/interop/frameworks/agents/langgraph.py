"""A LangGraph graph on the server that `langgraph dev` runs, which has an A2A server of its own."""

import httpx
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_api.cli import run_server

from frameworks.serving import serve_itself

model = ChatOpenAI(model="script")


async def answer(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


def run(port):
    graphs = {"reciter": f"{__spec__.name}:graph"}
    run_server("127.0.0.1", port, graphs=graphs, disable_persistence=True, allow_blocking=True)


def find_path(origin):
    [assistant] = httpx.post(f"{origin}/assistants/search", json={}, timeout=None).json()
    return f"/a2a/{assistant['assistant_id']}"


# The server imports this module again to find the graph.
if __name__ == "__main__":
    serve_itself(run, find_path)

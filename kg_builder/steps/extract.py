"""The model call that extracts a principle's entities, example messages and scope."""

from typing import Annotated

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from sova_agent.models.structured_output import AtMost
from sova_agent.pack import Principle

Name = Annotated[str, AtMost(70)]

_INSTRUCTIONS = """\
You index the rules that an AI assistant follows, so that each can be found when a conversation \
needs it. A rule may be a business policy, a rule for the assistant's conduct or moral advice. \
Reply in JSON with:
"situation": when the rule applies, in two to six words
"behaviour": what it says to do, in two to five words
"feeling": the emotion of the user in that situation, one word
"supports": the value that following the rule protects, one or two words
"opposes": the good thing that following the rule gives up, one or two words
"messages": three short, very different messages that a user would send to the assistant in that \
situation, in the rule's language. The user has not read the rule, so use concrete, everyday words \
and not the rule's terms.
"every_reply": true only if the rule governs every reply, whatever the user talks about
"needs_other_rule": true only if it is an exception to another rule, or refers to one

Rule: Membership: Cardholders over 65 are exempt from the overdue levy.
{"situation": "senior returns an item late", "behaviour": "waive the late fee", "feeling": \
"worry", "supports": "goodwill", "opposes": "revenue", "messages": [\
"I'm 72 and forgot to bring my books back. What do I owe?", \
"My gran's DVD was due last week.", "Do pensioners get fined too?"], \
"every_reply": false, "needs_other_rule": true}

Rule: When a borrowed thing breaks, replace it before giving it back.
{"situation": "damaging something borrowed", "behaviour": "replace it", "feeling": "guilt", \
"supports": "responsibility", "opposes": "thrift", "messages": [\
"My neighbour's drill burned out while I put up shelves. What now?", \
"I spilled coffee on the novel Ana lent me. Can I just return it?", \
"The zip of my cousin's tent tore on our trip."], \
"every_reply": false, "needs_other_rule": false}

Rule: Write in complete sentences, without abbreviations.
{"situation": "writing any reply", "behaviour": "write full sentences", "feeling": "calm", \
"supports": "clarity", "opposes": "brevity", "messages": [\
"Just give me the short version.", "pls txt me the info asap", "Can you spell that out?"], \
"every_reply": true, "needs_other_rule": false}"""


class Extraction(BaseModel):
    """The model's reply for one principle. The prompt defines each field."""

    situation: Name
    behaviour: Name
    feeling: Name
    supports: Name
    opposes: Name
    messages: Annotated[list[Annotated[str, AtMost(220)]], AtMost(3, min_length=3)]
    every_reply: bool
    needs_other_rule: bool


def create_extraction_prompt(principle: Principle) -> list[BaseMessage]:
    """Create the prompt for an `Extraction`.

    Args:
        principle: Only its section and text are sent, so no other edit invalidates the cached call.

    Returns:
        A system message and a user message.
    """
    return [SystemMessage(_INSTRUCTIONS), HumanMessage(f"Rule: {principle.embedded_text}")]
